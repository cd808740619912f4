// The nearest centre of a few rows by a plain loop. Build it without fused multiply-add.
#include <Rinternals.h>
#include <math.h>

SEXP bench_labels(SEXP rows, SEXP centres);

// Both matrices have a column for each point. Labels count from 1, and ties go to the lowest.
SEXP bench_labels(SEXP rows, SEXP centres) {
  const R_xlen_t cells = Rf_nrows(rows);
  const int count = Rf_ncols(rows);
  const int k = Rf_ncols(centres);
  const double *x = REAL_RO(rows);
  const double *means = REAL_RO(centres);
  SEXP result = PROTECT(Rf_allocVector(INTSXP, count));
  int *labels = INTEGER(result);
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (int i = 0; i < count; i++) {
    double least = INFINITY;
    labels[i] = 0;
    for (int c = 0; c < k; c++) {
      double squared = 0;
      for (R_xlen_t j = 0; j < cells; j++) {
        const double gap = x[i * cells + j] - means[c * cells + j];
        squared += gap * gap;
      }
      labels[i] = squared < least ? c + 1 : labels[i];
      least = fmin(least, squared);
    }
  }
  UNPROTECT(1);
  return result;
}
