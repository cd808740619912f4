// The entry point of kmeans_by(). R/kmeans-by-groups.R describes `input$groups`.
#ifndef CK_R_GROUPS_H
#define CK_R_GROUPS_H

#include "core/data/source.h"
#include "r/r_api.h"

// A source for each of the `groups`, whose number it writes to *count. They are valid until the
// entry point returns.
const ck_source *ckr_group_sources(SEXP groups, int32_t *count);

SEXP ckr_kmeans_by(SEXP input, SEXP options, SEXP resources);

#endif
