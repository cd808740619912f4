// Gives R a workload's matrix. The values are generated straight into R's memory.
#include "generate.h"

#include <Rinternals.h>

SEXP bench_matrix(SEXP rows, SEXP columns, SEXP blobs);

SEXP bench_matrix(SEXP rows, SEXP columns, SEXP blobs) {
  SEXP matrix = PROTECT(Rf_allocMatrix(REALSXP, Rf_asInteger(rows), Rf_asInteger(columns)));
  bench_generate(REAL(matrix), 0, Rf_nrows(matrix), Rf_ncols(matrix), Rf_asLogical(blobs));
  UNPROTECT(1);
  return matrix;
}
