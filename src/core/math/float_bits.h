// A double as an integer times a power of two, and the range of bits that a set of doubles uses.
#ifndef CK_CORE_MATH_FLOAT_BITS_H
#define CK_CORE_MATH_FLOAT_BITS_H

#include "core/base/base.h"

#include <string.h>

// |value| = digits * 2^exponent
typedef struct {
  uint64_t digits;
  int32_t exponent;
  bool negative;
} ck_binary;

// Every value is a multiple of 2^low and smaller in size than 2^high. NaN and Inf raise `high`
// above CK_FINITE_HIGH.
typedef struct {
  int32_t low;
  int32_t high;
} ck_range;

enum { CK_FINITE_HIGH = 1024, CK_NO_BITS = 1 << 20 };

CK_SHARED uint64_t ck_bits(double value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

CK_SHARED double ck_from_bits(uint64_t bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

CK_SHARED int32_t ck_leading_zeros(uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __clzll((long long)bits);
#else
  return __builtin_clzll(bits);
#endif
}

CK_SHARED int32_t ck_trailing_zeros(uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __ffsll((long long)bits) - 1;
#else
  return __builtin_ctzll(bits);
#endif
}

// The upper half of a 128-bit product.
CK_SHARED uint64_t ck_mulhi(uint64_t a, uint64_t b) {
  const uint64_t half = 0xffffffffU;
  const uint64_t lower = (a >> 32) * (b & half) + (((a & half) * (b & half)) >> 32);
  const uint64_t upper = (a & half) * (b >> 32) + (lower & half);
  return (a >> 32) * (b >> 32) + (lower >> 32) + (upper >> 32);
}

// Splits a nonzero value so that `digits` is odd.
CK_SHARED ck_binary ck_split(double value) {
  const uint64_t bits = ck_bits(value);
  const uint64_t hidden = (uint64_t)1 << 52;
  const int32_t biased = (int32_t)(bits >> 52) & 0x7ff;
  const uint64_t digits = (bits & (hidden - 1)) | (biased > 0 ? hidden : 0);
  const int32_t zeros = ck_trailing_zeros(digits);
  const ck_binary split = {digits >> zeros, (biased > 0 ? biased : 1) - 1075 + zeros,
                           bits >> 63 != 0};
  return split;
}

// value * 2^exponent, by the same steps on every machine.
CK_SHARED double ck_scale(double value, int32_t exponent) {
  for (; exponent > 1000; exponent -= 1000)
    value *= 0x1p1000;
  for (; exponent < -1000; exponent += 1000)
    value *= 0x1p-1000;
  return value * ck_from_bits((uint64_t)(exponent + 1023) << 52);
}

CK_SHARED ck_range ck_range_empty(void) {
  const ck_range range = {CK_NO_BITS, -CK_NO_BITS};
  return range;
}

CK_SHARED ck_range ck_range_join(ck_range a, ck_range b) {
  const ck_range range = {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
  return range;
}

CK_SHARED ck_range ck_range_of(double value) {
  if (value == 0)
    return ck_range_empty();
  const ck_binary split = ck_split(value);
  const ck_range range = {split.exponent, split.exponent + 64 - ck_leading_zeros(split.digits)};
  return range;
}

#endif
