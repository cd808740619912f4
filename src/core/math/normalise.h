// Turns rows and means into the unit vectors of the cosine metric.
#ifndef CK_CORE_MATH_NORMALISE_H
#define CK_CORE_MATH_NORMALISE_H

#include "core/base/base.h"
#include "core/math/float_bits.h"

#include <math.h>

// Squares and their sums stay well inside double's range for sizes between these powers of two.
enum { CK_SAFE_LOW = -400, CK_SAFE_HIGH = 480 };

CK_SHARED bool ck_is_safe(ck_range range) {
  return range.low >= CK_SAFE_LOW && range.high <= CK_SAFE_HIGH;
}

// A unit vector's cell is value * 2^shift / length. The length of a zero vector is 0.
typedef struct {
  double length;
  int32_t shift;
} ck_norm;

// A vector's length, scaled if its squares would overflow or underflow. A mean that is a unit
// vector up to rounding gets the length 1, and so stays as it is: the centre of equal rows is that
// row.
CK_SHARED ck_norm ck_norm_of(const double *values, int32_t columns, bool is_mean) {
  double sum = 0;
  double largest = 0;
  for (int32_t j = 0; j < columns; j++) {
    const double size = fabs(values[j]);
    sum += size * size;
    largest = size > largest ? size : largest;
  }
  const int32_t high = ck_range_of(largest).high;
  ck_norm norm = {0, 0};
  if (largest > 0 && (high < CK_SAFE_LOW || high > CK_SAFE_HIGH)) {
    norm.shift = -high;
    sum = 0;
    for (int32_t j = 0; j < columns; j++) {
      const double value = ck_scale(values[j], norm.shift);
      sum += value * value;
    }
  }
  norm.length = is_mean && norm.shift == 0 && fabs(sum - 1) <= 0x1p-46 ? 1 : sqrt(sum);
  return norm;
}

// One cell of the unit vector. A zero vector becomes the first axis: rows whose mean is zero have
// the same cost for every unit centre, so any will do.
CK_SHARED double ck_unit_cell(double value, int32_t column, ck_norm norm) {
  if (norm.length == 0)
    return column == 0 ? 1 : 0;
  return ck_scale(value, norm.shift) / norm.length;
}

// Normalises one vector in place. Returns false if it was zero.
CK_SHARED bool ck_make_unit(double *values, int32_t columns, bool is_mean) {
  const ck_norm norm = ck_norm_of(values, columns, is_mean);
  for (int32_t j = 0; j < columns; j++)
    values[j] = ck_unit_cell(values[j], j, norm);
  return norm.length != 0;
}

// As ck_angle() below to within a few roundings, by the same steps on every machine. The half-angle
// formula takes the sine to below 0.2, where twelve terms of the arcsine's series are enough.
CK_SHARED double ck_portable_angle(double chord) {
  double sine = chord < 2 ? chord / 2 : 1;
  double cosine = sqrt((1 - sine) * (1 + sine));
  for (int32_t halving = 0; halving < 3; halving++) {
    cosine = sqrt((1 + cosine) / 2);
    sine /= 2 * cosine;
  }
  double series = 1;
  CK_UNROLLED
  for (int32_t odd = 21; odd > 0; odd -= 2)
    series = 1 + series * (sine * sine) * ((double)(odd * odd) / ((odd + 1) * (odd + 2)));
  return 16 * sine * series;
}

// The angle between unit vectors that are `chord` apart, accurate even when it is small. Only the
// host computes it, since a GPU's arcsine may round differently.
static inline double ck_angle(double chord) {
  return 2 * asin(fmin(chord / 2, 1));
}

#endif
