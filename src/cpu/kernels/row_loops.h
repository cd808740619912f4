// The loops of row_kernel.h. kernel_loops.h includes them, once for each instruction set.
#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "cpu/kernels/row_kernel.h"

#include <math.h>

// Limbs are added as unsigned numbers, which may wrap around if a borrowed cell has changed.
typedef double group_doubles __attribute__((vector_size(CK_LIMB_GROUP * sizeof(double))));
typedef uint64_t group_limbs __attribute__((vector_size(sizeof(group_doubles))));

// The widest vectors of the instruction set.
enum { ROW_LANES = sizeof(doubles) / sizeof(double) };
typedef double row_doubles __attribute__((vector_size(sizeof(doubles))));
typedef uint64_t row_bits __attribute__((vector_size(sizeof(doubles))));

// The hardware stops prefetching at the end of each page, so the loops over a column prefetch this
// many cells ahead.
enum { CELLS_AHEAD = 128 };

// The address may lie beyond the column, so it is computed as an integer.
INLINE void prefetch_ahead(const double *cell) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch((const void *)((uintptr_t)cell + CELLS_AHEAD * sizeof *cell));
}

// Moves the cells of a full group of columns, whose limbs start at `first` in a cluster's sums.
INLINE void move_group(const double *constants, const group_doubles *cells, int64_t first,
                       int32_t limbs, int64_t *from, int64_t *to) {
  group_doubles rest = *cells;
  _Pragma("GCC unroll 3") for (int64_t limb = limbs - 1; limb >= 0; limb--) {
    const int64_t at = first + limb * CK_LIMB_GROUP;
    group_doubles constant;
    group_limbs sums;
    __builtin_memcpy(&constant, constants + at, sizeof constant);
    const group_doubles rounded = rest + constant;
    const group_limbs units = (group_limbs)rounded - (group_limbs)constant;
    rest -= rounded - constant;
    if (to != NULL) {
      __builtin_memcpy(&sums, to + at, sizeof sums);
      sums += units;
      __builtin_memcpy(to + at, &sums, sizeof sums);
    }
    if (from != NULL) {
      __builtin_memcpy(&sums, from + at, sizeof sums);
      sums -= units;
      __builtin_memcpy(from + at, &sums, sizeof sums);
    }
  }
}

// Moves one cell of a group of fewer columns. Its limbs start at `first`, and are `step` apart.
INLINE void move_cell(const double *constants, double rest, int64_t first, int64_t step,
                      int32_t limbs, int64_t *from, int64_t *to) {
  _Pragma("GCC unroll 3") for (int64_t limb = limbs - 1; limb >= 0; limb--) {
    const int64_t at = first + limb * step;
    const double rounded = rest + constants[at];
    const uint64_t units = ck_bits(rounded) - ck_bits(constants[at]);
    rest -= rounded - constants[at];
    if (to != NULL)
      to[at] = (int64_t)((uint64_t)to[at] + units);
    if (from != NULL)
      from[at] = (int64_t)((uint64_t)from[at] - units);
  }
}

static TARGET void move_row(const ck_extractors *extractors, const double *row, int64_t *from,
                            int64_t *to) {
  const double *constants = extractors->constants;
  const int32_t *limbs = extractors->limbs;
  int64_t left = extractors->columns;
  int64_t first = 0;
  for (; left >= CK_LIMB_GROUP; left -= CK_LIMB_GROUP, row += CK_LIMB_GROUP) {
    group_doubles cells;
    __builtin_memcpy(&cells, row, sizeof cells);
    move_group(constants, &cells, first, *limbs, from, to);
    first += (int64_t)*limbs++ * CK_LIMB_GROUP;
  }
  for (int64_t j = 0; j < left; j++)
    move_cell(constants, row[j], first + j, left, *limbs, from, to);
}

// Prefetches the end of the next group's limbs in a cluster's sums. The address may lie beyond the
// sums, so it is computed as an integer.
INLINE void prefetch_next_limbs(const int64_t *sums, int32_t limbs) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch((const void *)((uintptr_t)sums + 2 * sizeof(group_limbs) * limbs - 1), 0, 2);
}

// The structs are passed by value, since the stores to the sums could otherwise change them.
INLINE void move_rows_of_group(const double *constants, int32_t limbs, ck_column_group group,
                               ck_moves moves) {
  const double *const *columns = group.cells;
  for (int64_t i = 0; group.count == CK_LIMB_GROUP && i < group.rows; i++) {
    const group_doubles cells = {columns[0][i], columns[1][i], columns[2][i], columns[3][i]};
    int64_t *from = moves.from[i] < 0 ? NULL : moves.cells + moves.from[i] * moves.width;
    int64_t *to = moves.to[i] < 0 ? NULL : moves.cells + moves.to[i] * moves.width;
    if (moves.next.places != NULL) {
      UNROLLED
      for (int64_t j = 0; j < CK_LIMB_GROUP; j++)
        __builtin_prefetch(moves.next.columns[j] + moves.next.places[i], 0, 2);
    }
    if (from != NULL)
      prefetch_next_limbs(from, limbs);
    if (to != NULL)
      prefetch_next_limbs(to, limbs);
    move_group(constants, &cells, 0, limbs, from, to);
  }
  for (int64_t i = 0; group.count < CK_LIMB_GROUP && i < group.rows; i++) {
    int64_t *from = moves.from[i] < 0 ? NULL : moves.cells + moves.from[i] * moves.width;
    int64_t *to = moves.to[i] < 0 ? NULL : moves.cells + moves.to[i] * moves.width;
    UNROLLED
    for (int64_t j = 0; j < CK_LIMB_GROUP - 1; j++)
      if (j < group.count)
        move_cell(constants, columns[j][i], j, group.count, limbs, from, to);
  }
}

// The usual numbers of limbs each get a copy of the loop, in which that number is a constant.
static TARGET void move_columns(const double *constants, int64_t first, int32_t limbs,
                                const ck_column_group *group, const ck_moves *moves) {
  ck_moves own = *moves;
  own.cells += first;
  if (limbs == 1)
    move_rows_of_group(constants + first, 1, *group, own);
  else if (limbs == 2)
    move_rows_of_group(constants + first, 2, *group, own);
  else if (limbs == 3)
    move_rows_of_group(constants + first, 3, *group, own);
  else
    move_rows_of_group(constants + first, limbs, *group, own);
}

// Lanes hold rows, so each row's terms are added in the order of its columns.
INLINE void add_group_terms(ck_column_group group, const double *centres, const int64_t *offsets,
                            double *sums) {
  int64_t i = 0;
  for (; i + ROW_LANES <= group.rows; i += ROW_LANES) {
    row_doubles sum;
    __builtin_memcpy(&sum, sums + i, sizeof sum);
    UNROLLED
    for (int64_t j = 0; j < CK_LIMB_GROUP; j++) {
      if (j >= group.count)
        break;
      row_doubles gap;
      row_doubles centre = {0};
      __builtin_memcpy(&gap, group.cells[j] + i, sizeof gap);
      prefetch_ahead(group.cells[j] + i);
      UNROLLED
      for (int64_t lane = 0; lane < ROW_LANES; lane++)
        centre[lane] = centres[(offsets == NULL ? 0 : offsets[i + lane]) + j];
      gap -= centre;
      sum += gap * gap;
    }
    __builtin_memcpy(sums + i, &sum, sizeof sum);
  }
  for (; i < group.rows; i++)
    for (int64_t j = 0; j < group.count; j++) {
      const double gap = group.cells[j][i] - centres[(offsets == NULL ? 0 : offsets[i]) + j];
      sums[i] += gap * gap;
    }
}

static TARGET void add_terms(const ck_column_group *group, const double *centres,
                             const int64_t *offsets, double *sums) {
  if (offsets == NULL)
    add_group_terms(*group, centres, NULL, sums);
  else
    add_group_terms(*group, centres, offsets, sums);
}

INLINE row_doubles blend(row_bits mask, row_doubles yes, row_doubles no) {
  return (row_doubles)((mask & (row_bits)yes) | (~mask & (row_bits)no));
}

// Each lane keeps its largest size, and the least value of a lowest set bit. That value is the
// difference that clearing the bit makes, or the size itself for a power of two. It is kept as the
// double just below it, which for a size of 0 is NaN and so never the least.
static TARGET ck_range range_of(const double *values, int64_t count) {
  const uint64_t exponent = (uint64_t)0x7ff << 52;
  row_doubles largest = {0};
  row_doubles least = largest + INFINITY;
  row_bits is_nan = {0};
  int64_t i = 0;
  for (; i + ROW_LANES <= count; i += ROW_LANES) {
    row_bits bits;
    __builtin_memcpy(&bits, values + i, sizeof bits);
    prefetch_ahead(values + i);
    bits &= (uint64_t)INT64_MAX;
    const row_doubles size = (row_doubles)bits;
    const row_bits has_fraction = (row_bits)(size != (row_doubles)(bits & exponent));
    const row_doubles lowest = size - (row_doubles)(bits & (bits - 1) & has_fraction);
    const row_doubles below = (row_doubles)((row_bits)lowest - 1);
    least = blend((row_bits)(below < least), below, least);
    largest = blend((row_bits)(size > largest), size, largest);
    is_nan |= ~(row_bits)(size <= INFINITY);
  }
  double top = 0;
  double bottom = INFINITY;
  for (int64_t lane = 0; lane < ROW_LANES; lane++) {
    const double size = is_nan[lane] ? INFINITY : largest[lane];
    top = size > top ? size : top;
    bottom = least[lane] < bottom ? least[lane] : bottom;
  }
  ck_range range = ck_range_of(top);
  if (bottom < INFINITY) {
    const uint64_t bits = ck_bits(bottom) + 1;
    __builtin_memcpy(&bottom, &bits, sizeof bottom);
    range.low = ck_range_of(bottom).low;
  }
  for (; i < count; i++)
    range = ck_range_join(range, ck_range_of(values[i]));
  return range;
}

static const ck_row_kernel row_kernel = {.move_row = move_row,
                                         .move_columns = move_columns,
                                         .add_terms = add_terms,
                                         .range_of = range_of};
