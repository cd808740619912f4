// Locates a run of rows, and converts its cells to the doubles that a job works on.
#include "cpu/row_run.h"

#include "core/base/base.h"
#include "core/data/borrowed.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "cpu/kernels/row_kernel.h"

#include <math.h>
#include <string.h>

// Rows in row-major order are read once for each column, so a run of them has about this many
// cells, which stay in the cache, but no fewer rows than MIN_ROWS.
enum { ROW_MAJOR_CELLS = 4096, MIN_ROWS = 32 };

// Returns how many of the span's first rows lie in the part of the first.
static int64_t locate_borrowed(const ck_source *source, ck_span span, ck_row_run *run) {
  const ck_part *part = run->part = ck_source_part(source, ck_span_row(span, span.first));
  run->consecutive = span.list == NULL && source->kept == NULL;
  if (run->consecutive) {
    run->places[0] = (int32_t)(source->first + span.first - part->first);
    return ck_source_run(source, part, span.first, span.count);
  }
  const int32_t *kept = source->kept;
  int64_t count = 0;
  bool consecutive = true;
  for (; count < span.count; count++) {
    const int64_t row = ck_span_row(span, span.first + count);
    const int64_t place = (kept == NULL ? source->first + row : kept[row]) - part->first;
    if (place < 0 || place >= part->rows)
      break;
    run->places[count] = (int32_t)place;
    consecutive &= place == run->places[0] + count;
  }
  run->consecutive = consecutive;
  return count;
}

static int64_t locate_owned(int32_t columns, ck_span span, ck_row_run *run) {
  const int64_t count = ck_min(span.count, ck_max(MIN_ROWS, ROW_MAJOR_CELLS / columns));
  run->part = NULL;
  run->consecutive = span.list == NULL && columns == 1;
  for (int64_t i = 0; i < (run->consecutive ? 1 : count); i++)
    run->places[i] = (int32_t)ck_span_row(span, span.first + i);
  return count;
}

void ck_open_run(const ck_matrix *matrix, ck_span span, ck_row_run *run) {
  span.count = ck_min(span.count, CK_RUN_ROWS);
  span.count = ck_is_borrowed(matrix) ? locate_borrowed(matrix->borrowed->source, span, run)
                                      : locate_owned(matrix->columns, span, run);
  run->matrix = matrix;
  run->span = span;
  for (int64_t i = 0; matrix->lengths != NULL && i < span.count; i++)
    run->lengths[i] = matrix->lengths[ck_span_row(span, span.first + i)];
}

static inline int64_t place_of(const ck_row_run *run, int64_t i) {
  return run->consecutive ? run->places[0] + i : run->places[i];
}

static const double *owned_column(const ck_row_run *run, int32_t column, double *buffer) {
  const ck_matrix *matrix = run->matrix;
  const int64_t count = run->span.count;
  if (ck_is_narrow(matrix)) {
    for (int64_t i = 0; i < count; i++)
      buffer[i] = ck_narrow_at(matrix, place_of(run, i), column);
    return buffer;
  }
  const double *values = matrix->values + column;
  if (run->consecutive)
    return values + run->places[0];
  for (int64_t i = 0; i < count; i++)
    buffer[i] = values[(int64_t)run->places[i] * matrix->columns];
  return buffer;
}

// A column as the caller stores it.
static const double *stored_column(const ck_row_run *run, ck_column column, double *buffer) {
  const int64_t count = run->span.count;
  const int32_t *places = run->places;
  if (column.type == CK_COLUMN_DOUBLE) {
    const double *values = column.values;
    if (run->consecutive)
      return values + places[0];
    for (int64_t i = 0; i < count; i++)
      buffer[i] = values[places[i]];
  } else if (column.type == CK_COLUMN_INT32 && run->consecutive) {
    const int32_t *values = (const int32_t *)column.values + places[0];
    int32_t missing = 0;
    CK_OMP(simd reduction(| : missing))
    for (int64_t i = 0; i < count; i++) {
      buffer[i] = values[i];
      missing |= values[i] == INT32_MIN;
    }
    for (int64_t i = 0; missing && i < count; i++)
      buffer[i] = ck_column_at(&column, places[0] + i);
  } else {
    for (int64_t i = 0; i < count; i++)
      buffer[i] = ck_column_at(&column, place_of(run, i));
  }
  return buffer;
}

// A column of the source: the stored one after any division.
static const double *source_column(const ck_row_run *run, int32_t column, double *buffer) {
  const double *cells = stored_column(run, run->part->columns[column], buffer);
  const double *divisors = run->matrix->borrowed->source->divisors;
  if (divisors == NULL)
    return cells;
  const double divisor = divisors[column];
  const int64_t count = run->span.count;
  CK_OMP(simd)
  for (int64_t i = 0; i < count; i++)
    buffer[i] = cells[i] / divisor;
  return buffer;
}

// ck_as_held() for a half, without branches. Adding 1.5 * 2^42 times the power of two below a value
// leaves it 11 bits, and the halves below 2^-14 have the spacing of that power. A value beyond the
// largest half becomes Inf or NaN.
static inline double round_to_half(double value) {
  const uint64_t exponent = ck_bits(value) & (uint64_t)0x7ff << 52;
  double power = 0;
  memcpy(&power, &exponent, sizeof power);
  const double offset = (power > 0x1p-14 ? power : 0x1p-14) * 0x1.8p42;
  const double rounded = (value + offset) - offset;
  return copysign(rounded * 0x1p1008 * 0x1p-1008, value);
}

// Rounds cells to a narrow type, or multiplies doubles by 2^shift. `to` may be `cells`, which is
// returned if there is nothing to do.
static const double *as_loaded(const ck_matrix *matrix, const double *cells, int64_t count,
                               double *to) {
  const int32_t shift = matrix->borrowed->shift;
  if (matrix->type == CK_DTYPE_SINGLE) {
    CK_OMP(simd)
    for (int64_t i = 0; i < count; i++)
      to[i] = (float)cells[i];
  } else if (matrix->type == CK_DTYPE_HALF) {
    CK_OMP(simd)
    for (int64_t i = 0; i < count; i++)
      to[i] = round_to_half(cells[i]);
  } else if (shift != 0) {
    for (int64_t i = 0; i < count; i++)
      to[i] = ck_scale(cells[i], shift);
  } else {
    return cells;
  }
  return to;
}

const double *ck_run_column(const ck_row_run *run, int32_t column, double *buffer) {
  if (run->part == NULL)
    return owned_column(run, column, buffer);
  const ck_matrix *matrix = run->matrix;
  const ck_span span = run->span;
  const double *cells = as_loaded(matrix, source_column(run, column, buffer), span.count, buffer);
  if (matrix->lengths == NULL)
    return cells;
  const int16_t *shifts = matrix->borrowed->row_shifts;
  if (shifts != NULL) {
    for (int64_t i = 0; i < span.count; i++)
      buffer[i] = ck_scale(cells[i], shifts[ck_span_row(span, span.first + i)]);
    cells = buffer;
  }
  CK_OMP(simd)
  for (int64_t i = 0; i < span.count; i++)
    buffer[i] = cells[i] / run->lengths[i];
  return buffer;
}

ck_column_group ck_run_group(const ck_row_run *run, int32_t column,
                             double buffers[CK_LIMB_GROUP][CK_RUN_ROWS]) {
  ck_column_group group = {.count = (int32_t)ck_min(CK_LIMB_GROUP, run->matrix->columns - column),
                           .rows = run->span.count};
  for (int32_t j = 0; j < group.count; j++)
    group.cells[j] = ck_run_column(run, column + j, buffers[j]);
  return group;
}

ck_scattered_cells ck_scattered_group(const ck_row_run *run, int32_t column) {
  ck_scattered_cells cells = {0};
  if (run->part == NULL || run->consecutive || column >= run->matrix->columns)
    return cells;
  for (int32_t j = 0; j < CK_LIMB_GROUP; j++) {
    const ck_column from = run->part->columns[ck_min(column + j, run->matrix->columns - 1)];
    if (from.type != CK_COLUMN_DOUBLE)
      return cells;
    cells.columns[j] = from.values;
  }
  cells.places = run->places;
  return cells;
}

void ck_prefetch_column(const ck_row_run *run, int32_t column) {
  const ck_column from = run->part->columns[column];
  const int64_t size = ck_column_size(from.type);
  const char *cells = from.values;
  if (!run->consecutive) {
    for (int64_t i = 0; i < run->span.count; i++)
      __builtin_prefetch(cells + run->places[i] * size, 0, 2);
    return;
  }
  const int64_t end = (run->places[0] + run->span.count) * size;
  for (int64_t at = run->places[0] * size; at < end; at += CK_CACHE_LINE)
    __builtin_prefetch(cells + at, 0, 2);
  __builtin_prefetch(cells + end - 1, 0, 2);
}

void ck_read_borrowed_row(const ck_matrix *matrix, int64_t row, int32_t column, int32_t columns,
                          double *to) {
  const ck_borrowed *borrowed = matrix->borrowed;
  const ck_part *part = ck_source_part(borrowed->source, row);
  const int64_t place = ck_source_original_row(borrowed->source, row) - part->first;
  for (int32_t j = 0; j < columns; j++)
    to[j] = ck_column_at(&part->columns[column + j], place);
  const double *divisors = borrowed->source->divisors;
  for (int32_t j = 0; divisors != NULL && j < columns; j++)
    to[j] /= divisors[column + j];
  (void)as_loaded(matrix, to, columns, to);
  if (matrix->lengths == NULL)
    return;
  const int32_t shift = borrowed->row_shifts == NULL ? 0 : borrowed->row_shifts[row];
  for (int32_t j = 0; j < columns; j++)
    to[j] = ck_scale(to[j], shift) / matrix->lengths[row];
}
