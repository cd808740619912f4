// The entry points behind the subscripts of arrays.
#ifndef CK_R_ARRAY_SUBSCRIPTS_H
#define CK_R_ARRAY_SUBSCRIPTS_H

#include "r/r_api.h"

// `positions` has an entry for each dimension, or one entry for all cells. An entry is a contiguous
// array of doubles, or NULL for all of its dimension. Returns those cells.
SEXP ckr_array_gather(SEXP x, SEXP positions);

// Writes `value` to those cells. `repeats` says whether an entry may have a position twice.
SEXP ckr_array_scatter(SEXP x, SEXP positions, SEXP value, SEXP repeats);

// The positions that a contiguous logical array selects. `count` of its cells are not false.
SEXP ckr_array_select(SEXP mask, SEXP count);

// Whether the elements of a numeric vector are its first, plus 0, 1, 2 and so on times `step`. It
// does not make R store a vector such as 1:1e9.
SEXP ckr_is_evenly_spaced(SEXP values, SEXP step);

#endif
