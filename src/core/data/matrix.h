// A matrix of rows, in row-major order. Its cells are doubles, or to save memory are narrow:
// singles or halves. Only the CPU back end reads two further forms: compressed (CSR), and borrowed,
// whose cells stay in the caller's columns.
#ifndef CK_CORE_DATA_MATRIX_H
#define CK_CORE_DATA_MATRIX_H

#include "core/base/base.h"
#include "core/math/dtype.h"

// Only input rows can be narrow, never the clusters' centres.
typedef struct {
  // The same address as `cells`, or NULL if the rows are borrowed, or are dense and narrow.
  double *values;
  int64_t rows;
  int32_t columns;
  ck_dtype type;
  void *cells;
  // Under the cosine metric, the length of each narrow or borrowed row, by which every read
  // divides. Normalising a narrow row in place would round it a second time.
  double *lengths;
  double *scratch; // CK_SCRATCH_ROWS rows of doubles for each host thread, to expand rows into
  // A compressed row has the entries from starts[row] to before starts[row + 1]. Their columns are
  // in `indices`, ascending. Their `values` are doubles, rounded to `type`, and need no `lengths`.
  int64_t *starts;
  int32_t *indices;
  const struct ck_borrowed *borrowed; // if this is set, `cells` is NULL
} ck_matrix;

enum { CK_SCRATCH_ROWS = 4 };

CK_SHARED ck_matrix ck_doubles(const double *values, int64_t rows, int32_t columns) {
  const ck_matrix matrix = {(double *)values,
                            rows,
                            columns,
                            CK_DTYPE_DOUBLE,
                            (void *)values,
                            NULL,
                            NULL,
                            NULL,
                            NULL,
                            NULL};
  return matrix;
}

CK_SHARED bool ck_is_narrow(const ck_matrix *matrix) {
  return matrix->type != CK_DTYPE_DOUBLE;
}

CK_SHARED bool ck_is_compressed(const ck_matrix *matrix) {
  return matrix->starts != NULL;
}

CK_SHARED bool ck_is_borrowed(const ck_matrix *matrix) {
  return matrix->borrowed != NULL;
}

CK_SHARED void *ck_cell_address(const ck_matrix *matrix, int64_t row, int64_t column) {
  return (char *)matrix->cells + (row * matrix->columns + column) * ck_dtype_size(matrix->type);
}

// The rows from `first` on, of a matrix that has `cells` and is dense.
CK_SHARED ck_matrix ck_rows_from(ck_matrix matrix, int64_t first) {
  matrix.cells = ck_cell_address(&matrix, first, 0);
  matrix.values = ck_is_narrow(&matrix) ? NULL : (double *)matrix.cells;
  matrix.lengths = matrix.lengths == NULL ? NULL : matrix.lengths + first;
  matrix.rows -= first;
  return matrix;
}

CK_SHARED double ck_narrow_at(const ck_matrix *matrix, int64_t row, int64_t column) {
  const int64_t at = row * matrix->columns + column;
  const double cell = matrix->type == CK_DTYPE_SINGLE
                          ? ((const float *)matrix->cells)[at]
                          : ck_half_number(((const ck_half *)matrix->cells)[at]);
  return matrix->lengths == NULL ? cell : cell / matrix->lengths[row];
}

CK_SHARED double ck_at(const ck_matrix *matrix, int64_t row, int64_t column) {
  return ck_is_narrow(matrix) ? ck_narrow_at(matrix, row, column)
                              : matrix->values[row * matrix->columns + column];
}

// Sets a narrow row's length, and returns whether it is positive. The square of a narrow cell
// cannot overflow or underflow in double, so no scaling is needed.
CK_SHARED bool ck_set_length(const ck_matrix *matrix, int64_t row) {
  ck_matrix raw = *matrix;
  raw.lengths = NULL;
  double sum = 0;
  for (int64_t j = 0; j < raw.columns; j++)
    sum += ck_narrow_at(&raw, row, j) * ck_narrow_at(&raw, row, j);
  matrix->lengths[row] = sqrt(sum);
  return sum > 0;
}

// A value after rounding to a floating type.
CK_SHARED double ck_as_held(ck_dtype type, double value) {
  if (type == CK_DTYPE_DOUBLE)
    return value;
  return type == CK_DTYPE_SINGLE ? (float)value : ck_half_number(ck_to_half(value));
}

#endif
