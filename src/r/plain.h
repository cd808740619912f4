// Reads *plain* inputs, which need none of the checks and conversions of R/input-source.R: a matrix
// of numbers without a class or a scaling, or a data frame of vectors without attributes.
#ifndef CK_R_PLAIN_H
#define CK_R_PLAIN_H

#include "core/data/source.h"
#include "r/r_api.h"

typedef struct {
  int32_t rows;
  int32_t columns;
  bool is_frame;
  SEXP column_names; // the input's own, or R's NULL
} ckr_plain;

// Returns false unless `x` is plain and has cells.
bool ckr_is_plain(SEXP x, ckr_plain *plain);

// The names that as.matrix() would give the rows and the columns, or R's NULL. They may allocate.
SEXP ckr_plain_row_names(SEXP x);
SEXP ckr_plain_column_names(const ckr_plain *plain);

// Points `columns` at those of `x`.
void ckr_plain_columns(SEXP x, const ckr_plain *plain, ck_column *columns);

// Entry points. The first gives what as_source() would, or NULL if `x` is not plain. The second
// gives a matrix with the rows and the columns of each element of a list, or NA if it is not plain.
SEXP ckr_plain_source(SEXP x, SEXP arg);
SEXP ckr_plain_shapes(SEXP list);

#endif
