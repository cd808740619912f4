// The five types of an array's cells. Each is read and written as a double, with NA kept apart from
// NaN.
#ifndef CK_CORE_MATH_DTYPE_H
#define CK_CORE_MATH_DTYPE_H

#include "core/base/base.h"
#include "core/math/float_bits.h"

#include <math.h>

typedef enum {
  CK_DTYPE_DOUBLE,
  CK_DTYPE_SINGLE,
  CK_DTYPE_HALF,
  CK_DTYPE_INTEGER,
  CK_DTYPE_LOGICAL
} ck_dtype;

enum { CK_DTYPES = CK_DTYPE_LOGICAL + 1 };

typedef uint16_t ck_half;

// R's NA is a NaN with 1954 in its low bits. Singles and halves mark NA with the same bits.
enum {
  CK_NA_MARK = 1954,
  CK_NA_SINGLE = 0x7fc00000 | CK_NA_MARK,
  CK_NA_HALF = 0x7e00 | CK_NA_MARK
};

CK_SHARED int64_t ck_dtype_size(ck_dtype type) {
  return type == CK_DTYPE_DOUBLE ? 8 : type == CK_DTYPE_HALF ? 2 : 4;
}

CK_SHARED double ck_na(void) {
  const uint64_t bits = (uint64_t)0x7ff80000 << 32 | CK_NA_MARK;
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

CK_SHARED bool ck_is_na(double value) {
  return isnan(value) && (uint32_t)ck_bits(value) == CK_NA_MARK;
}

CK_SHARED double ck_from_single(float cell) {
  uint32_t bits = 0;
  memcpy(&bits, &cell, sizeof bits);
  return (bits & 0x7fffffffU) == CK_NA_SINGLE ? ck_na() : (double)cell;
}

CK_SHARED float ck_to_single(double value) {
  const uint32_t bits = CK_NA_SINGLE;
  float cell = (float)value;
  if (ck_is_na(value))
    memcpy(&cell, &bits, sizeof cell);
  return cell;
}

// The number in a half, with NA as a plain NaN.
CK_SHARED float ck_half_number(ck_half cell) {
  float number = 0;
#ifdef __CUDA_ARCH__
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(cell));
#else
  const uint32_t size = cell & 0x7fffU;
  const uint32_t bits = (size << 13) + ((127U - 15U) << 23);
  memcpy(&number, &bits, sizeof number);
  if (size < 0x400)
    number = (float)size * 0x1p-24F;
  if (size >= 0x7c00)
    number = size == 0x7c00 ? INFINITY : NAN;
  number = cell >> 15 ? -number : number;
#endif
  return number;
}

CK_SHARED double ck_from_half(ck_half cell) {
  return (cell & 0x7fff) == CK_NA_HALF ? ck_na() : (double)ck_half_number(cell);
}

// Rounds once, to the nearest and to even.
CK_SHARED ck_half ck_to_half(double value) {
  if (isnan(value))
    return ck_is_na(value) ? CK_NA_HALF : 0x7e00;
#ifdef __CUDA_ARCH__
  ck_half cell = 0;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(cell) : "d"(value));
  return cell;
#else
  const int32_t sign = (int32_t)(ck_bits(value) >> 63) << 15;
  const double size = fabs(value);
  if (size >= 65520)
    return (ck_half)(sign | 0x7c00);
  // Digits that round up to 2^11 carry into the exponent.
  const int32_t exponent = (int32_t)ck_max((int64_t)(ck_bits(size) >> 52) - 1023, -14);
  const int32_t digits = (int32_t)rint(ck_scale(size, 10 - exponent));
  return (ck_half)(sign | (((exponent + 14) << 10) + digits));
#endif
}

CK_SHARED double ck_from_integer(int32_t cell) {
  return cell == INT32_MIN ? ck_na() : (double)cell;
}

CK_SHARED double ck_cell_read(const void *cells, ck_dtype type, int64_t at) {
  switch (type) {
  case CK_DTYPE_DOUBLE:
    return ((const double *)cells)[at];
  case CK_DTYPE_SINGLE:
    return ck_from_single(((const float *)cells)[at]);
  case CK_DTYPE_HALF:
    return ck_from_half(((const ck_half *)cells)[at]);
  default:
    return ck_from_integer(((const int32_t *)cells)[at]);
  }
}

// Whether a finite value is beyond the range of a type, so that it is stored as Inf, or as NA in an
// integer. A floating type's limit lies halfway between its largest value and a power of two.
CK_SHARED bool ck_overflows(ck_dtype type, double value) {
  const double limit = type == CK_DTYPE_SINGLE    ? 0x1p128 - 0x1p103
                       : type == CK_DTYPE_HALF    ? 65520
                       : type == CK_DTYPE_INTEGER ? 0x1p31
                                                  : INFINITY;
  return fabs(value) >= limit && fabs(value) < INFINITY;
}

// An integer is truncated, and is NA outside its range.
CK_SHARED void ck_cell_write(void *cells, ck_dtype type, int64_t at, double value) {
  switch (type) {
  case CK_DTYPE_DOUBLE:
    ((double *)cells)[at] = value;
    break;
  case CK_DTYPE_SINGLE:
    ((float *)cells)[at] = ck_to_single(value);
    break;
  case CK_DTYPE_HALF:
    ((ck_half *)cells)[at] = ck_to_half(value);
    break;
  case CK_DTYPE_INTEGER:
    ((int32_t *)cells)[at] = fabs(value) < 0x1p31 ? (int32_t)value : INT32_MIN;
    break;
  default:
    ((int32_t *)cells)[at] = isnan(value) ? INT32_MIN : value != 0;
  }
}

#endif
