// The count, mean and sum of squared deviations of some values, without overflow or underflow.
#ifndef CK_CORE_MATH_MOMENTS_H
#define CK_CORE_MATH_MOMENTS_H

#include "core/base/base.h"

// Values are in units of 2^exponent. The mean is `origin + offset`, where `origin` is one of the
// values. So equal values have a sum of exactly 0, and values far from 0 lose no digits. A
// structure of zeros stands for no values.
typedef struct {
  int64_t count;
  int32_t exponent;
  double origin;
  double offset;
  double squares; // about the mean; not finite if any value is not
} ck_moments;

// The moments of those values that are not 0. It overwrites `values`.
ck_moments ck_nonzero_moments(double *values, int32_t count);

// The moments of both sets of values, by the formula of Chan, Golub and LeVeque.
ck_moments ck_merge_moments(ck_moments a, ck_moments b);

// The standard deviation, with count - 1 as the denominator, of `count` values: those of `nonzero`,
// and zeros. It is 0 for a single value, and at most the largest double.
double ck_standard_deviation(ck_moments nonzero, int64_t count);

#endif
