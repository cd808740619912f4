// Copies cells out of a dense matrix, in the order that suits its form.
#include "cpu/row_access.h"

#include "core/base/base.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "cpu/kernels/two_doubles.h"
#include "cpu/row_run.h"

#include <math.h>
#include <string.h>

// Each column of a short run starts with a cache miss, which the hardware cannot foresee. So about
// this many cache lines of later columns are kept in flight.
enum { LINES_AHEAD = 32, LINE_CELLS = CK_CACHE_LINE / sizeof(double) };

// A run of fewer rows is read row by row.
enum { MIN_RUN_ROWS = 4 };

// Writes cells `step` apart, with 0 for NaN and for any above the safe range.
static inline void store_safe(const double *cells, int64_t count, double *to, int64_t step) {
  const double limit = ck_scale(1, CK_SAFE_HIGH);
  int64_t i = 0;
  for (; step == 1 && i + 2 <= count; i += 2) {
    two_masks bits;
    memcpy(&bits, cells + i, sizeof bits);
    bits &= (two_masks)((two_doubles)(bits & INT64_MAX) < limit);
    memcpy(to + i, &bits, sizeof bits);
  }
  for (; i < count; i++)
    to[i * step] = fabs(cells[i]) < limit ? cells[i] : 0;
}

static void copy_borrowed_row(const ck_matrix *matrix, int64_t row, int32_t column, int32_t columns,
                              double *to, int64_t step) {
  enum { PART = 256 };
  double cells[PART];
  for (int32_t j = 0; j < columns; j += PART) {
    const int32_t count = (int32_t)ck_min(PART, columns - j);
    ck_read_borrowed_row(matrix, row, column + j, count, cells);
    store_safe(cells, count, to + j * step, step);
  }
}

static void copy_run(const ck_row_run *run, int32_t column, int32_t columns, double *to,
                     int64_t row_step, int64_t column_step) {
  const ck_span span = run->span;
  if (span.count < MIN_RUN_ROWS) {
    for (int64_t i = 0; i < span.count; i++)
      copy_borrowed_row(run->matrix, ck_span_row(span, span.first + i), column, columns,
                        to + i * row_step, column_step);
    return;
  }
  const int64_t lines = run->consecutive ? ck_ceil_div(span.count, LINE_CELLS) : span.count;
  const int32_t ahead = (int32_t)ck_ceil_div(LINES_AHEAD, lines);
  double buffer[CK_RUN_ROWS];
  for (int32_t j = -ahead; j < columns; j++) {
    if (j + ahead < columns)
      ck_prefetch_column(run, column + j + ahead);
    if (j >= 0)
      store_safe(ck_run_column(run, column + j, buffer), span.count, to + j * column_step,
                 row_step);
  }
}

static void copy_owned_row(const ck_matrix *matrix, int64_t row, int32_t column, int32_t columns,
                           double *to, int64_t step) {
  if (ck_is_narrow(matrix)) {
    for (int32_t j = 0; j < columns; j++)
      to[j * step] = ck_narrow_at(matrix, row, column + j);
    return;
  }
  const double *cells = matrix->values + row * matrix->columns + column;
  if (step == 1 && columns > LINE_CELLS) {
    memcpy(to, cells, (size_t)columns * sizeof *to);
    return;
  }
  for (int32_t j = 0; j < columns; j++)
    to[j * step] = cells[j];
}

// Transposes LINE_CELLS rows of doubles, so that each cache line of `to` is written at once.
static void transpose_rows(const ck_matrix *matrix, ck_span span, int32_t column, int32_t columns,
                           double *to, int64_t column_step) {
  const double *rows[LINE_CELLS];
  for (int64_t i = 0; i < LINE_CELLS; i++)
    rows[i] = matrix->values + ck_span_row(span, span.first + i) * matrix->columns + column;
  for (int32_t j = 0; j < columns; j++, to += column_step) {
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < LINE_CELLS; i++) to[i] = rows[i][j];
  }
}

void ck_copy_cells(const ck_matrix *matrix, ck_span span, int32_t column, int32_t columns,
                   double *to, int64_t row_step, int64_t column_step) {
  if (ck_is_borrowed(matrix)) {
    ck_row_run run;
    CK_FOR_RUNS(matrix, span, &run)
      copy_run(&run, column, columns, to + (run.span.first - span.first) * row_step, row_step,
               column_step);
    return;
  }
  int64_t i = 0;
  for (; row_step == 1 && !ck_is_narrow(matrix) && i + LINE_CELLS <= span.count; i += LINE_CELLS)
    transpose_rows(matrix, (ck_span){span.first + i, LINE_CELLS, span.list}, column, columns,
                   to + i, column_step);
  for (; i < span.count; i++)
    copy_owned_row(matrix, ck_span_row(span, span.first + i), column, columns, to + i * row_step,
                   column_step);
}

void ck_prefetch_borrowed_row(const ck_source *source, int64_t row) {
  const ck_part *part = ck_source_part(source, row);
  const int64_t place = ck_source_original_row(source, row) - part->first;
  for (int32_t j = 0; j < ck_min(source->columns, LINES_AHEAD); j++) {
    const ck_column column = part->columns[j];
    __builtin_prefetch((const char *)column.values + place * ck_column_size(column.type));
  }
}
