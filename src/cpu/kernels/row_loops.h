// The loops of row_kernel.h. kernel_loops.h includes them, once for each instruction set.
#include "core/math/float_bits.h"
#include "cpu/kernels/row_kernel.h"

#include <string.h>

typedef double group_doubles __attribute__((vector_size(CK_LIMB_GROUP * sizeof(double))));
typedef int64_t group_limbs __attribute__((vector_size(sizeof(group_doubles))));

// Moves the cells of a full group of columns, whose limbs start at `first` in a cluster's sums.
INLINE void move_group(const double *constants, const double *cells, int64_t first, int32_t limbs,
                       int64_t *from, int64_t *to) {
  group_doubles rest;
  memcpy(&rest, cells, sizeof rest);
  for (int64_t at = first + (int64_t)limbs * CK_LIMB_GROUP; (at -= CK_LIMB_GROUP) >= first;) {
    group_doubles constant;
    group_limbs sums;
    memcpy(&constant, constants + at, sizeof constant);
    const group_doubles rounded = rest + constant;
    const group_limbs units = (group_limbs)rounded - (group_limbs)constant;
    rest -= rounded - constant;
    if (to != NULL) {
      memcpy(&sums, to + at, sizeof sums);
      sums += units;
      memcpy(to + at, &sums, sizeof sums);
    }
    if (from != NULL) {
      memcpy(&sums, from + at, sizeof sums);
      sums -= units;
      memcpy(from + at, &sums, sizeof sums);
    }
  }
}

static TARGET void move_row(const ck_extractors *extractors, const double *row, int64_t *from,
                            int64_t *to) {
  const double *constants = extractors->constants;
  const int32_t *limbs = extractors->limbs;
  int64_t left = extractors->columns;
  int64_t first = 0;
  for (; left >= CK_LIMB_GROUP; left -= CK_LIMB_GROUP, row += CK_LIMB_GROUP) {
    move_group(constants, row, first, *limbs, from, to);
    first += (int64_t)*limbs++ * CK_LIMB_GROUP;
  }
  for (int64_t j = 0; j < left; j++) {
    double rest = row[j];
    for (int64_t at = first + (*limbs - 1) * left + j; at >= first; at -= left) {
      const double rounded = rest + constants[at];
      const int64_t units = (int64_t)ck_bits(rounded) - (int64_t)ck_bits(constants[at]);
      rest -= rounded - constants[at];
      if (to != NULL)
        to[at] += units;
      if (from != NULL)
        from[at] -= units;
    }
  }
}

static const ck_row_kernel row_kernel = {.move_row = move_row};
