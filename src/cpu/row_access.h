// Reads, copies and prefetches rows of a matrix, in whatever form it holds them.
#ifndef CK_CPU_ROW_ACCESS_H
#define CK_CPU_ROW_ACCESS_H

#include "core/base/base.h"
#include "core/base/host.h"
#include "core/data/borrowed.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/dtype.h"
#include "cpu/kernels/entries.h"

// Copies `columns` cells from `column` on, of each row in a span of a matrix that is not
// compressed. The jth of them in the span's ith row goes to to[i * row_step + j * column_step], as
// a double. A borrowed cell that has left the safe range since it was checked is copied as 0, so
// that no distance overflows.
void ck_copy_cells(const ck_matrix *matrix, ck_span span, int32_t column, int32_t columns,
                   double *to, int64_t row_step, int64_t column_step);

// This thread's scratch row of the given number, below CK_SCRATCH_ROWS.
static inline double *ck_scratch_row(const ck_matrix *matrix, int32_t number) {
  return matrix->scratch +
         ((int64_t)ck_thread_index() * CK_SCRATCH_ROWS + number) * matrix->columns;
}

// A row as `columns` doubles. A narrow, compressed or borrowed row is expanded into the scratch row
// of the given number, and is valid until that is used again.
static inline const double *ck_dense_row(const ck_matrix *matrix, int64_t row,
                                         int32_t scratch_row) {
  if (!ck_is_compressed(matrix) && matrix->values != NULL)
    return matrix->values + row * matrix->columns;
  double *wide = ck_scratch_row(matrix, scratch_row);
  if (ck_is_compressed(matrix)) {
    const ck_entries entries = ck_entries_of(matrix, row);
    memset(wide, 0, (size_t)matrix->columns * sizeof *wide);
    for (int32_t i = 0; i < entries.count; i++)
      wide[entries.columns[i]] = entries.values[i];
    return wide;
  }
  ck_copy_cells(matrix, (ck_span){row, 1, NULL}, 0, matrix->columns, wide, 0, 1);
  return wide;
}

// Prefetches the first columns of a row in use.
void ck_prefetch_borrowed_row(const ck_source *source, int64_t row);

// Prefetches a dense row, for loops that visit rows in an order that the processor cannot predict.
// It must be inlined: GCC treats a function that only prefetches as having no effect, and drops the
// call.
static inline __attribute__((always_inline)) void ck_prefetch_row(ck_matrix matrix, int64_t row) {
  enum { MOST = 1024 }; // bytes; the hardware prefetches the rest of a longer row
  if (ck_is_borrowed(&matrix)) {
    ck_prefetch_borrowed_row(matrix.borrowed->source, row);
    return;
  }
  const char *cells = ck_cell_address(&matrix, row, 0);
  const int64_t count = ck_min(matrix.columns * ck_dtype_size(matrix.type), MOST);
  for (int64_t j = 0; j < count; j += CK_CACHE_LINE)
    __builtin_prefetch(cells + j);
  __builtin_prefetch(cells + count - 1);
}

#endif
