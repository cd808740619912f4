// The entry point for nearest neighbours. R code has checked every argument.
#ifndef CK_R_NEIGHBOURS_H
#define CK_R_NEIGHBOURS_H

#include "r/r_api.h"

// `input` may be the handle of an open index (index.h). Returns `index`, `distance` and `profile`,
// or a failure (conditions.h). For the k nearest the first two are matrices, or NULL if the result
// went to the arrays in `options$out`. For a radius they are vectors, as is `query`.
SEXP ckr_neighbours(SEXP input, SEXP options, SEXP resources);

#endif
