// The filter's error bound in a search by inner products.
//
// X and C are a query and a sample, each scaled by its own frame, whose origin is 0; x and c are
// their rounded copies. The frames are chosen so that no cell is clamped. The samples have no bias,
// so a kernel computes score = -x.c, and the reference distance in these units is about -X.C.
//
// 1. Arithmetic. A kernel's score is off by at most gamma |x||c|, as in step 1 of error_bound.h.
// 2. Rounding. X.C - x.c = (X - x).C + x.(C - c). By the Cauchy-Schwarz inequality, that is at most
//    |X - x| (|c| + |C - c|) + |x| |C - c| in size.
// 3. The reference distance is off by less than 2^-32 |X||C|, and by what underflows, which the
//    frames' scales keep below 2^-100. Rounding a limit to single precision costs under 2^-22
//    |X||C| wherever it lies among the scores. 2^-20 |X||C| and CK_ABS_MARGIN cover these.
//
// The sum grows with |c| and |C - c|, so the largest of each serves all samples.
#ifndef CK_CORE_MATH_DOT_BOUND_H
#define CK_CORE_MATH_DOT_BOUND_H

#include "core/base/base.h"
#include "core/math/error_bound.h"

#include <math.h>

// The most by which any of a query's scores differs from its reference distance.
CK_SHARED float ck_dot_allowance(const ck_filter *filter, ck_rounded query) {
  const float norm = ck_sqrt(query.square);
  const float sample = ck_sqrt(filter->worst.square) + filter->worst.residual;
  const float arithmetic = (filter->gamma + 0x1p-20F) * (norm + query.residual) * sample;
  const float rounding = query.residual * sample + norm * filter->worst.residual;
  return (arithmetic + rounding) * CK_REL_MARGIN + CK_ABS_MARGIN;
}

// No sample within `distance`, in the frames' units, has a higher score. Every score is far smaller
// in size than 2^100.
CK_SHARED float ck_dot_limit(const ck_filter *filter, ck_rounded query, double distance) {
  return distance < 0x1p100 ? (float)fmax(distance, -0x1p100) + ck_dot_allowance(filter, query)
                            : INFINITY;
}

#endif
