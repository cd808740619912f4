// The error bound of the filter for compressed rows.
//
// The filter works in double on the values as they are, so nothing is rounded beforehand and zeros
// stay zeros. For a row x and a centre c in d columns, let u = 2^-53, Q = |x|^2 + |c|^2 and
// g = 8 (d + 4) u. A kernel computes the score S = (1 - g) |c|^2 / 2 - x.c. To first order:
//
// 1. The reference distance R rounds each term at most d + 2 times, and |x - c|^2 <= 2 Q. So it is
//    within 2 (d + 2) u Q of |x|^2 + |c|^2 - 2 x.c.
// 2. The score's first term is rounded d + 2 times. The whole has at most d + 1 terms, whose sizes
//    add up to at most Q. So 2 S is off by at most (d + 2) u Q + 2 (d + 1) u Q.
// 3. Together, R is within e Q of |x|^2 + 2 S + g |c|^2, where e = 5 (d + 2) u. As e < g,
//      (1 - g) |x|^2 + 2 S  <=  R  <=  (1 + g) |x|^2 + 2 S + 2 g |c|^2.
// 4. So a centre with R at most L has S <= (L - (1 - g) |x|^2) / 2. And one that is as near as the
//    centre b has S <= S(b) + g (|x|^2 + |b|^2), however far out other centres lie.
//
// Step 3 leaves (g - e) Q > 3 (d + 7) u Q unused, which covers the higher orders and the rounding
// of the limits in step 4. Each product that underflows loses under 2^-1074, and the DBL_MIN in
// those limits covers all of them.
#ifndef CK_CPU_SPARSE_BOUND_H
#define CK_CPU_SPARSE_BOUND_H

#include "core/base/base.h"
#include "cpu/kernels/entries.h"

#include <float.h>

// The g of the derivation above.
static inline double ck_sparse_error(int64_t columns) {
  return (double)(columns + 4) * 0x1p-50;
}

static inline double ck_square_of(ck_entries row) {
  double square = 0;
  for (int32_t i = 0; i < row.count; i++)
    square += row.values[i] * row.values[i];
  return square;
}

// The first term of a centre's score, from its squared norm.
static inline double ck_sparse_bias(int64_t columns, double square) {
  return (1 - ck_sparse_error(columns)) * square / 2;
}

// Step 4: no centre within `distance` of a row with this squared norm has a higher score.
static inline double ck_sparse_limit(int64_t columns, double square, double distance) {
  return (distance - (1 - ck_sparse_error(columns)) * square) / 2 + DBL_MIN;
}

#endif
