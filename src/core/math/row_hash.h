// A hash of a row's values, on the host.
#ifndef CK_CORE_MATH_ROW_HASH_H
#define CK_CORE_MATH_ROW_HASH_H

#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"

// `columns` has the column of each value, or is NULL for a whole row. Zeros do not count, so both
// forms of a row have one hash. It is never 0.
static inline uint64_t ck_hash_row(const double *values, const int32_t *columns, int32_t count) {
  uint64_t sum = 0;
  for (int32_t j = 0; j < count; j++) {
    const uint64_t column = (uint64_t)(columns == NULL ? j : columns[j]);
    sum += values[j] == 0 ? 0 : ck_mix(ck_mix(column + 1) + ck_bits(values[j]));
  }
  return sum | 1U;
}

#endif
