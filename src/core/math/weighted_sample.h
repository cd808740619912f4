// Draws rows with probability in proportion to their sampling weights.
//
// The weights are scaled by a power of two and truncated to integers, so that their running totals
// are exact, and the same in any order of addition. A draw picks an integer below the grand total,
// and finds the row whose range of the running total contains it.
#ifndef CK_CORE_MATH_WEIGHTED_SAMPLE_H
#define CK_CORE_MATH_WEIGHTED_SAMPLE_H

#include "core/base/base.h"
#include "core/math/float_bits.h"

// A row's sampling weight is its own weight times its distance.
typedef struct {
  int64_t rows;
  const double *distances; // NULL counts as all 1
  const double *weights;   // likewise
  int32_t weight_shift;    // the power of two that brings the largest weight that counts below 1
  bool ignores_distance;   // every positive distance counts as 1, and 0 still as 0
  bool skips_heavy;        // a sampling weight of 1 or more counts as 0
} ck_sampler;

// A running total is stored for each block of this many rows.
enum { CK_SAMPLER_BLOCK = 64 };

// A product that underflows becomes the smallest positive double, so it is 0 only if a factor is.
CK_SHARED double ck_sampling_weight(const ck_sampler *sampler, int64_t row) {
  const double distance = sampler->distances == NULL ? 1 : sampler->distances[row];
  const double factor = sampler->ignores_distance && distance > 0 ? 1 : distance;
  if (sampler->weights == NULL)
    return factor;
  const double weight = factor * ck_scale(sampler->weights[row], sampler->weight_shift);
  if (sampler->skips_heavy && weight >= 1)
    return 0;
  return weight == 0 && factor > 0 && sampler->weights[row] > 0 ? 0x1p-1074 : weight;
}

// The power of two that scales sampling weights to integers. It is as large as it can be while
// `rows` weights of the largest size are sure to add up to less than 2^63.
CK_SHARED int32_t ck_int_weight_shift(const ck_sampler *sampler, double largest_weight) {
  if (largest_weight == 0)
    return 0;
  return ck_leading_zeros((uint64_t)sampler->rows) - 1 - ck_range_of(largest_weight).high;
}

CK_SHARED int64_t ck_int_weight(const ck_sampler *sampler, int32_t shift, int64_t row) {
  return (int64_t)ck_scale(ck_sampling_weight(sampler, row), shift);
}

// The first row at which the running total of integer weights exceeds `target`. running[b] is that
// total at the end of block b.
CK_SHARED int32_t ck_sampler_find(const ck_sampler *sampler, int32_t shift, const int64_t *running,
                                  int64_t target) {
  int64_t low = 0;
  int64_t high = ck_ceil_div(sampler->rows, CK_SAMPLER_BLOCK) - 1;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (running[middle] > target)
      high = middle;
    else
      low = middle + 1;
  }
  target -= low > 0 ? running[low - 1] : 0;
  int64_t row = low * CK_SAMPLER_BLOCK;
  while ((target -= ck_int_weight(sampler, shift, row)) >= 0)
    row++;
  return (int32_t)row;
}

// Draws a row from 64 random bits. The total weight must be positive.
CK_SHARED int32_t ck_sampler_draw(const ck_sampler *sampler, int32_t shift, const int64_t *running,
                                  uint64_t bits) {
  const int64_t total = running[ck_ceil_div(sampler->rows, CK_SAMPLER_BLOCK) - 1];
  return ck_sampler_find(sampler, shift, running, (int64_t)ck_mulhi(bits, (uint64_t)total));
}

double ck_max_sampling_weight(const ck_sampler *sampler, int32_t threads);

// Fills `running` as ck_sampler_draw() reads it, and returns the total.
int64_t ck_sampler_totals(const ck_sampler *sampler, int32_t shift, int32_t threads,
                          int64_t *running);

#endif
