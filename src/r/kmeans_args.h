// What the entry points for k-means share.
#ifndef CK_R_KMEANS_ARGS_H
#define CK_R_KMEANS_ARGS_H

#include "core/kmeans/params.h"
#include "r/r_api.h"

ck_kmeans_params ckr_read_kmeans_params(SEXP input, SEXP options);
SEXP ckr_profile_list(const ck_profile *profile);

#endif
