// The entry point of kmeans_by(). R/kmeans-by-groups.R describes `input$groups`.
#ifndef CK_R_GROUPS_H
#define CK_R_GROUPS_H

#include "r/r_api.h"

SEXP ckr_kmeans_by(SEXP input, SEXP options, SEXP resources);

#endif
