// The error bound of the 8-bit filter: how far a score from integers can be from the score of
// math/error_bound.h, so that the bound there applies to it too.
//
// x and c are a row and a centre, already rounded to floating point, and h is the stored |c|^2 / 2.
// Their score is s = h - x.c. Each is quantised to a scale times a vector of whole numbers:
// x = a p + e and c = b q + f. The residuals |e| and |f| are measured.
//
// 1. The product. p.q is a sum of integers, so it is exact in any order and on any hardware unless
//    it overflows. A kernel may add an offset of up to 128 to the cells of p, to make them
//    unsigned, and start its sum at -offset sum(q). Each column then adds offset q or p q to a
//    partial sum, which therefore stays within 128 * 127 * columns.
//    A kernel with short sums adds a few columns at a time modulo 2^16, which gives their true sum
//    if that fits. It is at most max |p| sum |q| in size, and b is chosen to keep that below 2^15.
// 2. Quantising. x.c - a b p.q = e.c + (x - e).f. By the Cauchy-Schwarz inequality, that is at most
//    |e| |c| + (|x| + |e|) |f| in size.
// 3. Arithmetic. A kernel computes t = h - a b p.q in single precision, and then adds the allowance
//    below to t or to a limit near t, or subtracts it. Those are at most five roundings by 2^-24,
//    of values within h + (|x| + |e|)(|c| + |f|) plus the allowance. 2^-21 of that covers them.
// 4. Measuring. A squared residual is a sum in single precision over at least four lanes, so it is
//    off by less than 2^-9 of its value. CK_INT8_MARGIN covers that, the share of 3 that grows with
//    the residuals, and the rounding of the allowance itself. CK_ABS_MARGIN covers what underflows.
//
// So |t - s| is at most the allowance |e| (|c| + |f|) + |x| |f| + 2^-21 |c| (|x| + |c|). It grows
// with |c| and |f|, so several centres with one scale can share the largest of each.
//
// s itself is a valid score for math/error_bound.h. A centre is therefore ruled out if t less the
// allowance is above a limit from there, and t plus the allowance gives an upper bound.
#ifndef CK_CORE_MATH_INT8_BOUND_H
#define CK_CORE_MATH_INT8_BOUND_H

#include "core/base/base.h"
#include "core/math/error_bound.h"

#include <assert.h>

enum { CK_INT8_MAX_COLUMNS = 1 << 16, CK_INT8_LEVELS = 127 };

#define CK_INT8_MARGIN (1 + 0x1p-8F)
#define CK_INT8_NOISE 0x1p-21F

static_assert((int64_t)128 * CK_INT8_LEVELS * CK_INT8_MAX_COLUMNS <= INT32_MAX,
              "step 1: a partial sum must fit 32 bits");
static_assert(CK_INT8_MAX_COLUMNS / 4 + 16 < 1 << (24 - 9), "step 4: a lane adds too many terms");

// A bound on |e| or |f|, from its square as a kernel has measured it.
CK_SHARED float ck_int8_residual(float square) {
  return ck_sqrt(square) * CK_INT8_MARGIN + CK_ABS_MARGIN;
}

// The allowance, for floats or for vectors of them. The residuals are from ck_int8_residual(), and
// the norms are those before quantising, to within a few roundings.
#define CK_INT8_ALLOWANCE(row_norm, row_residual, centre_norm, centre_residual)                    \
  ((row_residual) * ((centre_norm) + (centre_residual)) +                                          \
   ((row_norm) * ((centre_residual) + CK_INT8_NOISE * (centre_norm)) +                             \
    CK_INT8_NOISE * (centre_norm) * (centre_norm)))

#endif
