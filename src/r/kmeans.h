// The entry points for k-means. R code has checked every argument. Each returns a list, or a
// failure (conditions.h).
#ifndef CK_R_KMEANS_H
#define CK_R_KMEANS_H

#include "r/r_api.h"

// Makes one fit for each element of `options$k`, and returns the `fits` and their `profile`. If it
// fails after it has centres, it leaves them as `centres` in the environment `options$checkpoint`.
SEXP ckr_kmeans(SEXP input, SEXP options, SEXP resources);

// Returns as `values` the labels, or the distances if `options` asks for them.
SEXP ckr_predict(SEXP input, SEXP options, SEXP resources);
SEXP ckr_silhouettes(SEXP input, SEXP options, SEXP resources);

#endif
