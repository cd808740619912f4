// The loops of table_kernel.h. kernel_loops.h includes them, once for each instruction set.
#include "cpu/kernels/table_kernel.h"

#include <math.h>

enum { TABLE_VECTORS = CK_TABLE_ROWS / ROW_LANES };

INLINE row_doubles load_doubles(const double *from) {
  row_doubles vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

// The first column's term stands for its sum with 0, which is the same.
INLINE void fill_table(const double *panel, const double *centre, int32_t columns,
                       row_doubles *sums) {
  UNROLLED
  for (int64_t v = 0; v < TABLE_VECTORS; v++)
    sums[v] = TERMS(false, load_doubles(panel + v * ROW_LANES), centre[0]);
  for (int64_t j = 1; j < columns; j++) {
    UNROLLED
    for (int64_t v = 0; v < TABLE_VECTORS; v++)
      sums[v] += TERMS(false, load_doubles(panel + j * CK_TABLE_ROWS + v * ROW_LANES), centre[j]);
  }
}

// The centres come in ascending order, so the last one that lowered a row's distance is also the
// highest. Its number is kept as a float in both halves of the row's lane.
static TARGET void table_nearest(const double *panel, ck_table_centres centres, double *table,
                                 int32_t *nearest, double *distances) {
  row_doubles least[TABLE_VECTORS];
  floats numbers[TABLE_VECTORS];
  UNROLLED
  for (int64_t v = 0; v < TABLE_VECTORS; v++) {
    least[v] = (row_doubles){0} + (double)INFINITY;
    numbers[v] = broadcast(0);
  }
  floats number = broadcast(0);
  for (int64_t c = 0; c < centres.k; c++, table += CK_TABLE_ROWS, number += 1) {
    if (centres.changed[c]) {
      row_doubles sums[TABLE_VECTORS];
      fill_table(panel, centres.cells + c * centres.columns, centres.columns, sums);
      UNROLLED
      for (int64_t v = 0; v < TABLE_VECTORS; v++)
        __builtin_memcpy(table + v * ROW_LANES, &sums[v], sizeof *sums);
    }
    UNROLLED
    for (int64_t v = 0; v < TABLE_VECTORS; v++) {
      const row_doubles own = load_doubles(table + v * ROW_LANES);
      numbers[v] = maximum(numbers[v], (floats)((row_bits)(own < least[v]) & (row_bits)number));
      least[v] = minimum_doubles(own, least[v]);
    }
  }
  UNROLLED
  for (int64_t v = 0; v < TABLE_VECTORS; v++) {
    __builtin_memcpy(distances + v * ROW_LANES, &least[v], sizeof *least);
    UNROLLED
    for (int64_t lane = 0; lane < ROW_LANES; lane++)
      nearest[v * ROW_LANES + lane] = (int32_t)numbers[v][2 * lane];
  }
}

static TARGET void table_below(const double *table, int32_t k, const double *factors,
                               const double *limits, uint64_t *masks) {
  row_bits found[TABLE_VECTORS] = {{0}};
  row_bits bit = (row_bits){0} + 1;
  for (int64_t c = 0; c < k; c++, table += CK_TABLE_ROWS, bit += bit) {
    UNROLLED
    for (int64_t v = 0; v < TABLE_VECTORS; v++)
      found[v] |= bit & (row_bits)(load_doubles(table + v * ROW_LANES) * factors[c] <
                                   load_doubles(limits + v * ROW_LANES));
  }
  UNROLLED
  for (int64_t v = 0; v < TABLE_VECTORS; v++)
    __builtin_memcpy(masks + v * ROW_LANES, &found[v], sizeof *found);
}

static const ck_table_kernel table_kernel = {table_nearest, table_below};
