// Finds the part that holds a row, and reads the parts in the host's memory as doubles.
#include "core/data/source.h"

#include "core/base/base.h"

#include <string.h>

int64_t ck_source_original_row(const ck_source *source, int64_t row) {
  return source->kept == NULL ? source->first + row : source->kept[row];
}

ck_source ck_source_slice(const ck_source *source, int64_t first, int64_t rows) {
  ck_source slice = *source;
  slice.rows = rows;
  slice.first += first;
  slice.kept = source->kept == NULL ? NULL : source->kept + first;
  return slice;
}

// A galloping search, since the answer is usually near `at`: the step doubles, and then a binary
// search follows.
int64_t ck_lower_bound(const int32_t *ascending, int64_t at, int64_t end, int64_t wanted) {
  int64_t step = 1;
  for (; at + step < end && ascending[at + step - 1] < wanted; step *= 2)
    at += step;
  for (end = ck_min(end, at + step); at < end;) {
    const int64_t middle = at + (end - at) / 2;
    if (ascending[middle] < wanted)
      at = middle + 1;
    else
      end = middle;
  }
  return at;
}

const ck_part *ck_source_part(const ck_source *source, int64_t row) {
  const int64_t original = ck_source_original_row(source, row);
  int32_t low = 0;
  int32_t high = source->n_parts - 1;
  while (low < high) {
    const int32_t middle = high - (high - low) / 2;
    if (source->parts[middle].first <= original)
      low = middle;
    else
      high = middle - 1;
  }
  return &source->parts[low];
}

int64_t ck_source_run(const ck_source *source, const ck_part *part, int64_t first, int64_t rows) {
  const int64_t end = part->first + part->rows;
  if (source->kept == NULL)
    return ck_clamp(end - source->first - first, 0, rows);
  return ck_lower_bound(source->kept, first, first + rows, end) - first;
}

static void divide_cells(double *cells, int64_t count, int64_t step, double divisor) {
  CK_OMP(simd)
  for (int64_t i = 0; i < count; i++)
    cells[i * step] /= divisor;
}

void ck_source_read(const ck_source *source, int64_t first, int64_t rows, int32_t column,
                    int32_t columns, double *out, int64_t row_step, int64_t column_step) {
  while (rows > 0) {
    const ck_part *part = ck_source_part(source, first);
    const int64_t run = ck_source_run(source, part, first, rows);
    for (int32_t j = 0; j < columns; j++) {
      const ck_column from = part->columns[column + j];
      double *to = out + j * column_step;
      if (from.type == CK_COLUMN_DOUBLE && source->kept == NULL && row_step == 1) {
        memcpy(to, (const double *)from.values + (source->first + first - part->first),
               (size_t)run * sizeof *to);
      } else {
        for (int64_t i = 0; i < run; i++)
          to[i * row_step] =
              ck_column_at(&from, ck_source_original_row(source, first + i) - part->first);
      }
      if (source->divisors != NULL)
        divide_cells(to, run, row_step, source->divisors[column + j]);
    }
    first += run;
    rows -= run;
    out += run * row_step;
  }
}
