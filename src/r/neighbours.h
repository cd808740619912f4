// The entry point for nearest neighbours. R code has checked every argument.
#ifndef CK_R_NEIGHBOURS_H
#define CK_R_NEIGHBOURS_H

#include "r/r_api.h"

// Returns `index`, `distance` and `profile`, or a failure (conditions.h). The two matrices are NULL
// if the result went to the arrays in `options$out`.
SEXP ckr_neighbours(SEXP input, SEXP options, SEXP resources);

#endif
