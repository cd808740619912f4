// The filter's error bound: which centres can be nearest to a row, judged from rounded copies.
//
// X and C are a row and a centre, shifted and scaled to the frame; x and c are their rounded
// copies. A kernel computes score = |c|^2 / 2 - x.c, so that |x - c|^2 = |x|^2 + 2 score.
//
// 1. Arithmetic. A kernel's score is off by at most gamma (|c|^2 / 2 + |x||c|), since that bounds
//    every partial sum. With the float steps below, |x|^2 + 2 score is off by at most
//    noise(|c|) = gamma |c| (2 |x| + |c|) + 2^-21 (|x| + |c|)^2.
// 2. Rounding. By the triangle inequality, |X - C| and |x - c| differ by at most the residuals
//    |X - x| + |C - c|, which are measured when rounding. With 1, the best score gives an upper
//    bound U on the distance to the nearest centre.
// 3. Candidates. A centre within U of X has |C| <= |X| + U. That caps its norm and its residual,
//    which is at most unit |c| + floor, however far out other centres lie. By 2 and then 1, its
//    score is at most ck_score_limit(U). Centres above the limit are not nearest and do not tie.
// 4. Range. Each back end clamps cells to a box, within which its scores cannot overflow. A row
//    outside the box gets an infinite residual, and so has no limit. Clamping a centre brings it
//    nearer to every row inside the box, so 3 holds for the clamped centre, but 2 yields no upper
//    bound from it.
// 5. Differences. Let B be any centre within U of X, and let C be no farther. Then
//    |X - c| <= |X - b| + r, where r is the two centres' residuals, so
//    |X - c|^2 - |X - b|^2 <= r (2 U + r). Putting x for X changes that difference by
//    2 (X - x).(c - b). So C's score is above B's by at most half of both noises plus
//    r (U + r / 2) + |X - x| (|c| + |b|). That is tighter than 3 where the centres lie nearer to
//    the origin than to the row.
//
// The reference distance itself is off by less than 2^-32 of its value, and by what underflows,
// which the frame's scale keeps below 2^-100. CK_REL_MARGIN and CK_ABS_MARGIN cover both.
#ifndef CK_CORE_MATH_ERROR_BOUND_H
#define CK_CORE_MATH_ERROR_BOUND_H

#include "core/base/base.h"

#include <math.h>

#define CK_REL_MARGIN (1 + 0x1p-20F)
#define CK_ABS_MARGIN 0x1p-40F

// The score of the centres that pad a tile. A limit that reaches it rules nothing out.
#define CK_PADDING_SCORE 1e37F

// The filter works on (value - origin[column]) * scale. The frame affects speed, never a result.
typedef struct {
  const double *origin;
  double scale;
} ck_frame;

// A rounded copy's squared norm, and a bound on its distance from the original.
typedef struct {
  float square;
  float residual;
} ck_rounded;

typedef struct {
  float gamma; // the relative error of a score, as in step 1
  float unit;  // a format's relative rounding error, at most 2^-11
  float floor; // the largest norm that flushing small cells to zero can remove from a vector
  // The largest square and residual over all centres. A clamped centre's residual is measured from
  // the clamped centre here.
  ck_rounded worst;
} ck_filter;

// From a copy's squared norm and squared residual, both summed in double. The term in sqrt(square)
// covers the rounding of value - origin.
CK_SHARED ck_rounded ck_rounded_of(double square, double residual_square) {
  const float residual = (float)(sqrt(residual_square) + 0x1p-50 * sqrt(square));
  const ck_rounded rounded = {(float)square, residual * CK_REL_MARGIN + CK_ABS_MARGIN};
  return rounded;
}

CK_SHARED float ck_least(float a, float b) {
  return a < b ? a : b;
}

CK_SHARED float ck_most(float a, float b) {
  return a > b ? a : b;
}

// The square root, or 0 for a negative number. A GPU's approximate root is off by at most 2^-23 of
// its value, which the margins allow for.
CK_SHARED float ck_sqrt(float square) {
#ifdef __CUDA_ARCH__
  float root;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(fmaxf(square, 0)));
  return root;
#else
  return sqrtf(square > 0 ? square : 0);
#endif
}

// The noise of step 1.
CK_SHARED float ck_noise(const ck_filter *filter, float row_norm, float centre_norm) {
  const float both = row_norm + centre_norm;
  return filter->gamma * centre_norm * (row_norm + both) + 0x1p-21F * both * both;
}

// Step 2: an upper bound on the distance from a row to a centre with this score.
CK_SHARED float ck_upper_bound(const ck_filter *filter, ck_rounded row, ck_rounded centre,
                               float score) {
  const float noise = ck_noise(filter, ck_sqrt(row.square), ck_sqrt(centre.square));
  return (ck_sqrt(row.square + 2 * score + noise) + row.residual + centre.residual) * CK_REL_MARGIN;
}

// What steps 1 and 2 must allow for any centre within `distance` of a row.
typedef struct {
  float noise;
  float residuals; // the row's and the centre's together
  float centre_norm;
  float centre_residual;
} ck_allowance;

// `norm`, or the largest norm of any centre if that is smaller.
CK_SHARED float ck_max_centre_norm(const ck_filter *filter, float norm) {
  return ck_least(ck_sqrt(filter->worst.square) * CK_REL_MARGIN, norm);
}

// The largest residual that a centre of at most this norm can have.
CK_SHARED float ck_max_centre_residual(const ck_filter *filter, float norm) {
  return ck_least(filter->worst.residual, (filter->unit * norm + filter->floor) * CK_REL_MARGIN);
}

CK_SHARED ck_allowance ck_allowance_within(const ck_filter *filter, ck_rounded row,
                                           float distance) {
  const float row_norm = ck_sqrt(row.square);
  const float norm_bound = (row_norm + row.residual + distance + filter->floor) * (1 + 0x1p-10F);
  const float norm = ck_max_centre_norm(filter, norm_bound);
  const float residual = ck_max_centre_residual(filter, norm);
  const ck_allowance allowance = {ck_noise(filter, row_norm, norm), row.residual + residual, norm,
                                  residual};
  return allowance;
}

// Step 2 for any centre that an allowance covers. `square` is the row's.
CK_SHARED float ck_upper_within(ck_allowance allowance, float square, float score) {
  return (ck_sqrt(square + 2 * score + allowance.noise) + allowance.residuals) * CK_REL_MARGIN;
}

// Step 3: no centre within `distance` of the row has a higher score. Infinite if `distance` is.
CK_SHARED float ck_score_limit(const ck_filter *filter, ck_rounded row, float distance) {
  const ck_allowance allowance = ck_allowance_within(filter, row, distance);
  const float rounded = (distance + allowance.residuals) * CK_REL_MARGIN;
  return (rounded * rounded + allowance.noise - row.square) / 2;
}

// The lower of the limits of steps 3 and 5: no centre that is as near as `best` has a higher score.
// `best` may be any centre, but a near one gives a low limit. `score` is its score, and `upper` is
// its ck_upper_bound().
CK_SHARED float ck_limit_from_best(const ck_filter *filter, ck_rounded row, ck_rounded best,
                                   float score, float upper) {
  const ck_allowance other = ck_allowance_within(filter, row, upper);
  const float norm = ck_sqrt(best.square);
  const float residuals = best.residual + other.centre_residual + 0x1p-28F * upper + CK_ABS_MARGIN;
  const float margin = residuals * (upper + residuals / 2) +
                       row.residual * (other.centre_norm + norm) +
                       (other.noise + ck_noise(filter, ck_sqrt(row.square), norm)) / 2;
  return ck_least(score + margin * (1 + 0x1p-18F), ck_score_limit(filter, row, upper));
}

// Converts a reference distance, a square, to a distance in the frame's units, rounded up.
CK_SHARED float ck_framed_distance(double square, double scale) {
  const double distance = sqrt(square) * scale;
  return distance < 0x1p100 ? (float)distance * CK_REL_MARGIN + CK_ABS_MARGIN : INFINITY;
}

#endif
