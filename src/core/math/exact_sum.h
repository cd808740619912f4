// Sums of doubles without rounding, which therefore do not depend on the order of their terms.
//
// A sum is a superaccumulator: a fixed-point number in 64-bit limbs, where limb i counts units of
// 2^(low + 32 i). A term adds less than 2^32 to any limb, so fewer than 2^31 terms need no carry,
// and any thread can add any term.
#ifndef CK_CORE_MATH_EXACT_SUM_H
#define CK_CORE_MATH_EXACT_SUM_H

#include "core/base/base.h"
#include "core/math/float_bits.h"

// Where a sum lies in an array of limbs: at first, first + step, and so on.
typedef struct {
  int32_t low;
  int32_t limbs;
  int32_t first;
  int32_t step;
} ck_limb_layout;

// The layout for a sum of terms in this range.
CK_SHARED ck_limb_layout ck_limbs_for(ck_range range, int32_t first, int32_t step) {
  const bool empty = range.low > range.high;
  const ck_limb_layout layout = {empty ? 0 : range.low,
                                 empty ? 1 : (int32_t)ck_ceil_div(range.high - range.low, 32),
                                 first, step};
  return layout;
}

// (head + tail) * 2^exponent, to about 105 bits.
typedef struct {
  double head;
  double tail;
  int32_t exponent;
} ck_double_double;

CK_SHARED double ck_as_double(ck_double_double value) {
  return ck_scale(value.head, value.exponent);
}

// A limb overflows only if borrowed rows have changed (data/borrowed.h), and then it wraps around.
CK_SHARED int64_t ck_wrapping_add(int64_t limb, uint64_t amount) {
  return (int64_t)((uint64_t)limb + amount);
}

CK_SHARED void ck_limb_add(int64_t *limb, int64_t amount) {
#ifdef __CUDA_ARCH__
  if (amount != 0)
    atomicAdd((unsigned long long *)limb, (unsigned long long)amount);
#else
  *limb = ck_wrapping_add(*limb, (uint64_t)amount);
#endif
}

// Adds sign * digits * 2^place units of the lowest limb.
CK_SHARED void ck_add_digits(int64_t *cells, ck_limb_layout layout, uint64_t digits, int32_t place,
                             int64_t sign) {
  const int32_t shift = place & 31;
  const uint64_t rest = digits >> (32 - shift);
  const uint32_t pieces[3] = {(uint32_t)(digits << shift), (uint32_t)rest, (uint32_t)(rest >> 32)};
  for (int32_t i = 0; i < 3; i++) {
    // A piece past the last limb is zero. Adding it to that limb saves an unpredictable branch. The
    // comparison is unsigned, so that a term below the layout's range stays inside the sum too.
    const int32_t wanted = (place >> 5) + i;
    const int32_t limb = (uint32_t)wanted < (uint32_t)layout.limbs ? wanted : layout.limbs - 1;
    ck_limb_add(&cells[layout.first + limb * layout.step], sign * (int64_t)pieces[i]);
  }
}

// Adds sign * value * weight. The product is taken in 128 bits, so that a whole weight gives the
// sum of repeated rows.
CK_SHARED void ck_exact_add(int64_t *cells, ck_limb_layout layout, double value, ck_binary weight,
                            int64_t sign) {
  if (value == 0)
    return;
  const ck_binary term = ck_split(value);
  const int32_t place = term.exponent + weight.exponent - layout.low;
  const int64_t direction = term.negative ? -sign : sign;
  ck_add_digits(cells, layout, term.digits * weight.digits, place, direction);
  if (weight.digits != 1)
    ck_add_digits(cells, layout, ck_mulhi(term.digits, weight.digits), place + 64, direction);
}

// a + b as a rounded sum and the error of that rounding (Knuth).
CK_SHARED ck_double_double ck_two_sum(double a, double b, int32_t exponent) {
  const double sum = a + b;
  const double part = sum - a;
  const ck_double_double result = {sum, (a - (sum - part)) + (b - part), exponent};
  return result;
}

// The value of a sum. It propagates the carries twice: first to find the sign, and then to add up
// the digits of the magnitude, which are all positive and so cannot cancel.
CK_SHARED ck_double_double ck_exact_read(const int64_t *cells, ck_limb_layout layout) {
  int64_t carry = 0;
  for (int32_t i = 0; i < layout.limbs; i++)
    carry = ck_wrapping_add(cells[layout.first + i * layout.step], (uint64_t)carry) >> 32;
  const int64_t sign = carry < 0 ? -1 : 1;
  ck_double_double sum = {0, 0, layout.low};
  carry = 0;
  for (int32_t i = 0; i <= layout.limbs; i++) {
    const int64_t limb = i < layout.limbs ? cells[layout.first + i * layout.step] : 0;
    carry = ck_wrapping_add(carry, (uint64_t)sign * (uint64_t)limb);
    const uint32_t digit = (uint32_t)carry;
    carry >>= 32;
    if (digit == 0)
      continue;
    const int32_t exponent = layout.low + 32 * i;
    const double tail = ck_scale(sum.tail, sum.exponent - exponent);
    sum = ck_two_sum((double)digit, ck_scale(sum.head, sum.exponent - exponent), exponent);
    sum.tail += tail;
  }
  return ck_two_sum((double)sign * sum.head, (double)sign * sum.tail, sum.exponent);
}

// The upper 26 bits of a value (Dekker).
CK_SHARED double ck_upper_half(double value) {
  const double scaled = value * 134217729.0;
  return scaled - (scaled - value);
}

// a / b, rounded once, apart from a relative error near 2^-100. So the mean of equal rows is that
// row, and the mean of integers is what dividing their sum gives.
CK_SHARED double ck_quotient(ck_double_double a, ck_double_double b) {
  const double q = a.head / b.head;
  const double product = q * b.head;
  const double q1 = ck_upper_half(q);
  const double q2 = q - q1;
  const double b1 = ck_upper_half(b.head);
  const double b2 = b.head - b1;
  const double lost = ((q1 * b1 - product) + q1 * b2 + q2 * b1) + q2 * b2;
  const double remainder = (((a.head - product) - lost) + a.tail) - q * b.tail;
  return ck_scale(q + remainder / b.head, a.exponent - b.exponent);
}

#endif
