// The entries of one sparse vector, and the reference distance between two such vectors.
#ifndef CK_CPU_KERNELS_ENTRIES_H
#define CK_CPU_KERNELS_ENTRIES_H

#include "core/base/base.h"
#include "core/data/matrix.h"

typedef struct {
  int32_t count;
  int32_t *columns; // ascending
  double *values;
} ck_entries;

// A centre's non-zeros are listed if it has at most one in this many cells.
enum { CK_CELLS_PER_LISTED = 8 };

static inline ck_entries ck_entries_of(const ck_matrix *matrix, int64_t row) {
  const int64_t first = matrix->starts[row];
  return (ck_entries){(int32_t)(matrix->starts[row + 1] - first), matrix->indices + first,
                      matrix->values + first};
}

// The mean number of cells that a row stores.
static inline int64_t ck_mean_row_cells(const ck_matrix *matrix) {
  return ck_is_compressed(matrix) ? 1 + matrix->starts[matrix->rows] / ck_max(matrix->rows, 1)
                                  : matrix->columns;
}

// Lists a centre's non-zeros. If they are too many, the count is `columns` and the list is useless.
static inline void ck_list_entries(const double *centre, int32_t columns, ck_entries *list) {
  int32_t count = 0;
  list->count = columns;
  for (int32_t j = 0; j < columns; j++) {
    if (centre[j] == 0)
      continue;
    if (count == columns / CK_CELLS_PER_LISTED)
      return;
    list->columns[count] = j;
    list->values[count++] = centre[j];
  }
  list->count = count;
}

// Whether ck_merged_distance() over `entries` entries in all is faster than `panels` calls of a
// kernel's `distances`. It is false for a centre with too many non-zeros to list, since that counts
// as `columns` entries for each row.
static inline bool ck_merging_is_faster(int64_t entries, int64_t panels, int32_t columns) {
  return 2 * entries < panels * columns;
}

// The reference distance between two sparse vectors. A column where both are zero adds zero, so
// leaving it out changes no rounding. The processor cannot predict which vector's entry comes next,
// so the loop multiplies by 0 or 1 instead of branching.
static inline double ck_merged_distance(ck_entries a, ck_entries b) {
  static const double factors[2] = {0, 1};
  double sum = 0;
  int64_t i = 0;
  int64_t j = 0;
  while (i < a.count && j < b.count) {
    const bool in_a = a.columns[i] <= b.columns[j];
    const bool in_b = b.columns[j] <= a.columns[i];
    const double gap = a.values[i] * factors[in_a] - b.values[j] * factors[in_b];
    sum += gap * gap;
    i += in_a;
    j += in_b;
  }
  for (; i < a.count; i++)
    sum += a.values[i] * a.values[i];
  for (; j < b.count; j++)
    sum += b.values[j] * b.values[j];
  return sum;
}

#endif
