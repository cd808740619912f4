// The nearest neighbours of a few rows by a plain loop, to check a search that R would take minutes
// over. Build it without fused multiply-add.
#include <Rinternals.h>
#include <math.h>

enum { BLOCK_ROWS = 2048 };

// The k nearest rows found so far for one query, sorted by distance and then by index.
typedef struct {
  int k;
  int *index;
  double *squared;
} nearest_list;

// Adds a row to the list if it is among the k nearest. Rows arrive in the order of their indices,
// so a row goes behind those at the same distance.
static void insert(nearest_list list, R_xlen_t row, double squared) {
  int at = list.k - 1;
  if (squared >= list.squared[at])
    return;
  for (; at > 0 && list.squared[at - 1] > squared; at--) {
    list.squared[at] = list.squared[at - 1];
    list.index[at] = list.index[at - 1];
  }
  list.squared[at] = squared;
  list.index[at] = (int)row + 1;
}

static void search(const double *x, R_xlen_t rows, int columns, R_xlen_t query, nearest_list list) {
  for (int i = 0; i < list.k; i++)
    list.squared[i] = INFINITY;
  for (R_xlen_t first = 0; first < rows; first += BLOCK_ROWS) {
    const R_xlen_t count = rows - first < BLOCK_ROWS ? rows - first : BLOCK_ROWS;
    double squared[BLOCK_ROWS] = {0};
    for (int j = 0; j < columns; j++) {
      const double *column = x + j * rows;
      for (R_xlen_t i = 0; i < count; i++) {
        const double gap = column[first + i] - column[query];
        squared[i] += gap * gap;
      }
    }
    for (R_xlen_t i = 0; i < count; i++)
      if (first + i != query)
        insert(list, first + i, squared[i]);
  }
}

SEXP bench_nearest(SEXP matrix, SEXP queries, SEXP neighbours);

// Gives the neighbours' indices and squared distances, as matrices with a column for each query.
// `queries` holds row numbers of `matrix`. Row numbers and indices count from 1.
SEXP bench_nearest(SEXP matrix, SEXP queries, SEXP neighbours) {
  const int k = Rf_asInteger(neighbours);
  const int count = Rf_length(queries);
  const int rows = Rf_nrows(matrix);
  const int columns = Rf_ncols(matrix);
  const double *x = REAL_RO(matrix);
  const int *asked = INTEGER_RO(queries);
  const char *names[] = {"index", "squared", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  int *index = INTEGER(SET_VECTOR_ELT(result, 0, Rf_allocMatrix(INTSXP, k, count)));
  double *squared = REAL(SET_VECTOR_ELT(result, 1, Rf_allocMatrix(REALSXP, k, count)));
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (R_xlen_t i = 0; i < count; i++)
    search(x, rows, columns, asked[i] - 1, (nearest_list){k, index + i * k, squared + i * k});
  UNPROTECT(1);
  return result;
}
