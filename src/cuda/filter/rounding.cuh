// Rounds a row or a centre to half precision, and measures the error that the filter's bound needs
// (core/math/error_bound.h).
#ifndef CK_CUDA_FILTER_ROUNDING_CUH
#define CK_CUDA_FILTER_ROUNDING_CUH

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"

#include <cuda_fp16.h>

namespace ck {

struct Rounding {
  ck_rounded rounded; // its residual is measured from the clamped vector
  bool clamped;
};

// Shifts and scales a row to the frame, multiplies it by `sign`, clamps it to the box and rounds
// it. `lanes` neighbouring lanes share the row. Each rounds four columns at a time, which make one
// 8-byte store, and passes them to store(column, cells). A row of 0 `columns` is all zeros, for
// padding.
template <class Read, class Store>
__device__ Rounding round_vector(Read cell_at, int32_t columns, ck_frame frame, int32_t steps,
                                 double sign, int lanes, Store store) {
  double square = 0;
  double residual = 0;
  int outside = 0;
  for (int32_t first = lane_index() % lanes * 4; first < steps * step_columns; first += 4 * lanes) {
    alignas(8) __half cells[4];
#pragma unroll
    for (int32_t j = first; j < first + 4; j++) {
      const bool is_cell = j < columns;
      const double framed = is_cell ? sign * (cell_at(j) - frame.origin[j]) * frame.scale : 0;
      const double inside = fmin(fmax(framed, -box), box);
      cells[j - first] = __double2half(fabs(inside) < floor_cell ? 0 : inside);
      const double cell = __half2float(cells[j - first]);
      outside |= inside != framed;
      square += cell * cell;
      residual += (inside - cell) * (inside - cell);
    }
    store(first, *reinterpret_cast<const uint2 *>(cells));
  }
  return Rounding{ck_rounded_of(warp_sum(square, lanes), warp_sum(residual, lanes)),
                  warp_sum(outside, lanes) > 0};
}

// The constants of the error bound for half precision. The constant term of gamma covers the last
// five bits of a score, which the top2 kernel overwrites, and the rounding of the bias.
CK_SHARED ck_filter half_filter(float step_allowance, int32_t steps) {
  const float adding = step_allowance * static_cast<float>(steps);
  ck_filter filter = {};
  filter.gamma = (adding + 0x1.2p-18F) * (1 + 2 * adding);
  filter.unit = 0x1p-11F;
  filter.floor = sqrtf(static_cast<float>(steps * step_columns)) * floor_cell * CK_REL_MARGIN;
  return filter;
}

} // namespace ck

#endif
