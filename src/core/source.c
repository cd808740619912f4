// Reads blocks of the caller's rows as doubles, and finds the cells that are not finite.
#include "source.h"

#include "matrix.h"

#include <math.h>
#include <string.h>

enum { SCAN_ROWS = 1024 };

static inline double read_cell(const ck_column *column, int64_t row) {
  if (column->type == CK_DOUBLE)
    return ((const double *)column->values)[row];
  if (column->type == CK_INT32) {
    const int32_t value = ((const int32_t *)column->values)[row];
    return value == INT32_MIN ? (double)NAN : (double)value;
  }
  int64_t value = 0; // stored in a vector of doubles, so not read through an integer pointer
  memcpy(&value, (const double *)column->values + row, sizeof value);
  return value == INT64_MIN ? (double)NAN : (double)value;
}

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

// The last part that starts at or before an original row.
static const ck_part *part_of(const ck_source *source, int64_t row) {
  int32_t low = 0;
  int32_t high = source->n_parts - 1;
  while (low < high) {
    const int32_t middle = high - (high - low) / 2;
    if (source->parts[middle].first <= row)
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
  int64_t run = 0;
  while (run < rows && source->kept[first + run] < end)
    run++;
  return run;
}

void ck_source_read(const ck_source *source, int64_t first, int64_t rows, int32_t column,
                    int32_t columns, double *out, int64_t row_step, int64_t column_step) {
  while (rows > 0) {
    const ck_part *part = part_of(source, ck_source_original_row(source, first));
    const int64_t run = ck_source_run(source, part, first, rows);
    for (int32_t j = 0; j < columns; j++) {
      const ck_column from = part->columns[column + j];
      double *to = out + j * column_step;
      if (from.type == CK_DOUBLE && source->kept == NULL && row_step == 1) {
        memcpy(to, (const double *)from.values + (source->first + first - part->first),
               (size_t)run * sizeof *to);
        continue;
      }
      for (int64_t i = 0; i < run; i++)
        to[i * row_step] =
            read_cell(&from, ck_source_original_row(source, first + i) - part->first);
    }
    first += run;
    rows -= run;
    out += run * row_step;
  }
}

// For up to SCAN_ROWS rows, each one's first column that is not finite, or -1. Returns how many.
static int64_t scan(const ck_source *source, int64_t first, int64_t end, ck_cell type,
                    int32_t *faults) {
  const int64_t rows = ck_min(SCAN_ROWS, end - first);
  double cells[SCAN_ROWS] = {0};
  memset(faults, -1, SCAN_ROWS * sizeof *faults);
  for (int32_t j = source->columns - 1; j >= 0; j--) {
    ck_source_read(source, first, rows, j, 1, cells, 1, 0);
    for (int64_t i = 0; i < rows; i++)
      if (!isfinite(ck_as_held(type, cells[i])))
        faults[i] = j;
  }
  return rows;
}

int64_t ck_source_complete_rows(const ck_source *source, int64_t first, int64_t rows,
                                int32_t *kept) {
  int32_t faults[SCAN_ROWS];
  int64_t count = 0;
  for (const int64_t end = first + rows; first < end; first += SCAN_ROWS) {
    const int64_t scanned = scan(source, first, end, CK_CELL_DOUBLE, faults);
    for (int64_t i = 0; i < scanned; i++)
      if (faults[i] < 0)
        kept[count++] = (int32_t)ck_source_original_row(source, first + i);
  }
  return count;
}

ck_status ck_source_check_cells(const ck_source *source, int64_t first, int64_t rows, ck_cell type,
                                ck_error *error) {
  int32_t faults[SCAN_ROWS];
  for (const int64_t end = first + rows; first < end; first += SCAN_ROWS) {
    const int64_t scanned = scan(source, first, end, type, faults);
    for (int64_t i = 0; i < scanned; i++) {
      if (faults[i] < 0)
        continue;
      error->row = ck_source_original_row(source, first + i);
      error->column = faults[i];
      (void)ck_fail(error, CK_ERROR_ARGUMENT, "Row %.0f, column %d is not a finite number.",
                    (double)error->row + 1, faults[i] + 1);
      double cell = 0;
      ck_source_read(source, first + i, 1, faults[i], 1, &cell, 1, 1);
      error->fault = isfinite(cell) ? CK_FAULT_OVERFLOW : CK_FAULT_NOT_FINITE;
      return CK_ERROR_ARGUMENT;
    }
  }
  return CK_OK;
}
