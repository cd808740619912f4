// Computes moments in two passes over a block of values, and merges those of blocks.
#include "core/math/moments.h"

#include "core/base/base.h"
#include "core/math/float_bits.h"

#include <float.h>
#include <math.h>

// A sum is kept in this many parts, so that its additions need not wait for each other.
enum { LANES = 4 };

// Both a unit and its reciprocal are normal doubles.
enum { MOST_EXPONENT = 1000 };

static double total(const double sums[LANES]) {
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// The sum of `value * factor - origin`, which replaces each value.
static double shift_and_sum(double *values, int32_t count, double factor, double origin) {
  double sums[LANES] = {0};
  int32_t i = 0;
  for (; i + LANES <= count; i += LANES)
    for (int32_t lane = 0; lane < LANES; lane++)
      sums[lane] += values[i + lane] = values[i + lane] * factor - origin;
  double sum = total(sums);
  for (; i < count; i++)
    sum += values[i] = values[i] * factor - origin;
  return sum;
}

static double squares_about(const double *values, int32_t count, double mean) {
  double sums[LANES] = {0};
  int32_t i = 0;
  for (; i + LANES <= count; i += LANES)
    for (int32_t lane = 0; lane < LANES; lane++)
      sums[lane] += (values[i + lane] - mean) * (values[i + lane] - mean);
  double sum = total(sums);
  for (; i < count; i++)
    sum += (values[i] - mean) * (values[i] - mean);
  return sum;
}

ck_moments ck_nonzero_moments(double *values, int32_t count) {
  int32_t nonzero = 0;
  uint64_t largest = 0; // the bits of the largest size, less the sign
  for (int32_t i = 0; i < count; i++) {
    const uint64_t size = ck_bits(values[i]) << 1;
    largest = size > largest ? size : largest;
    values[nonzero] = values[i];
    nonzero += size != 0;
  }
  if (nonzero == 0)
    return (ck_moments){0};
  const int32_t exponent =
      (int32_t)ck_clamp((int64_t)(largest >> 53) - 1023, -MOST_EXPONENT, MOST_EXPONENT);
  const double factor = ck_scale(1, -exponent);
  const double origin = values[0] * factor;
  const double offset = shift_and_sum(values, nonzero, factor, origin) / nonzero;
  return (ck_moments){nonzero, exponent, origin, offset, squares_about(values, nonzero, offset)};
}

static ck_moments in_units(ck_moments moments, int32_t exponent) {
  const int32_t shift = moments.exponent - exponent;
  return (ck_moments){moments.count, exponent, ck_scale(moments.origin, shift),
                      ck_scale(moments.offset, shift), ck_scale(moments.squares, 2 * shift)};
}

ck_moments ck_merge_moments(ck_moments a, ck_moments b) {
  if (a.count == 0 || b.count == 0)
    return a.count == 0 ? b : a;
  if (a.exponent < b.exponent)
    a = in_units(a, b.exponent);
  else
    b = in_units(b, a.exponent);
  const double gap = (b.origin - a.origin) + (b.offset - a.offset);
  const double share = (double)b.count / (double)(a.count + b.count);
  a.squares += b.squares + gap * gap * (double)a.count * share;
  a.offset += gap * share;
  a.count += b.count;
  return a;
}

double ck_standard_deviation(ck_moments nonzero, int64_t count) {
  if (count < 2)
    return 0;
  const ck_moments zeros = {.count = count - nonzero.count, .exponent = nonzero.exponent};
  const ck_moments all = ck_merge_moments(nonzero, zeros);
  return fmin(ck_scale(sqrt(all.squares / (double)(count - 1)), all.exponent), DBL_MAX);
}
