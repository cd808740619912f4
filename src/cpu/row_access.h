// Reads and prefetches single rows of a matrix, in whatever form it holds them.
#ifndef CK_CPU_ROW_ACCESS_H
#define CK_CPU_ROW_ACCESS_H

#include "core/base/base.h"
#include "core/base/host.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/dtype.h"
#include "cpu/kernels/entries.h"

// A row as `columns` doubles. A narrow or compressed row is expanded into this thread's scratch row
// of the given number, below CK_SCRATCH_ROWS, and is valid until that is used again.
static inline const double *ck_dense_row(const ck_matrix *matrix, int64_t row,
                                         int32_t scratch_row) {
  if (!ck_is_narrow(matrix) && !ck_is_compressed(matrix))
    return matrix->values + row * matrix->columns;
  double *wide = matrix->scratch +
                 ((int64_t)ck_thread_index() * CK_SCRATCH_ROWS + scratch_row) * matrix->columns;
  if (ck_is_compressed(matrix)) {
    const ck_entries entries = ck_entries_of(matrix, row);
    memset(wide, 0, (size_t)matrix->columns * sizeof *wide);
    for (int32_t i = 0; i < entries.count; i++)
      wide[entries.columns[i]] = entries.values[i];
    return wide;
  }
  for (int64_t j = 0; j < matrix->columns; j++)
    wide[j] = ck_narrow_at(matrix, row, j);
  return wide;
}

// Copies `columns` cells from `column` on, of each row in a span of a matrix that is not
// compressed. The jth of them in the span's ith row goes to to[i * row_step + j * column_step], as
// a double.
static inline void ck_copy_cells(const ck_matrix *matrix, ck_span span, int32_t column,
                                 int32_t columns, double *to, int64_t row_step,
                                 int64_t column_step) {
  for (int64_t i = 0; i < span.count; i++) {
    const int64_t row = ck_span_row(span, span.first + i);
    for (int64_t j = 0; j < columns; j++)
      to[i * row_step + j * column_step] = ck_at(matrix, row, column + j);
  }
}

// Prefetches a dense row, for loops that visit rows in an order that the processor cannot predict.
// It must be inlined: GCC treats a function that only prefetches as having no effect, and drops the
// call.
static inline __attribute__((always_inline)) void ck_prefetch_row(ck_matrix matrix, int64_t row) {
  enum { LINE = 64, MOST = 1024 }; // bytes; the hardware prefetches the rest of a longer row
  const char *cells = ck_cell_address(&matrix, row, 0);
  const int64_t count = ck_min(matrix.columns * ck_dtype_size(matrix.type), MOST);
  for (int64_t j = 0; j < count; j += LINE)
    __builtin_prefetch(cells + j);
  __builtin_prefetch(cells + count - 1);
}

#endif
