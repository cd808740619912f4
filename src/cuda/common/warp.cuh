// Lanes, and the reductions and scans that the 32 lanes of a warp do together.
#ifndef CK_CUDA_COMMON_WARP_CUH
#define CK_CUDA_COMMON_WARP_CUH

#include "core/base/base.h"

#include <cuda_runtime.h>

namespace ck {

constexpr int warp_size = 32;
constexpr unsigned full_mask = 0xffffffffU;

__device__ inline int lane_index() {
  return static_cast<int>(threadIdx.x) % warp_size;
}

// The smallest power of two that is at least `items`, but no more than a warp.
__host__ __device__ inline int lanes_for(int64_t items) {
  int lanes = 1;
  while (lanes < items && lanes < warp_size)
    lanes *= 2;
  return lanes;
}

// Sums each aligned group of `lanes` lanes, and returns the sum in all lanes of the group.
template <class Value> __device__ inline Value warp_sum(Value value, int lanes = warp_size) {
  for (int gap = lanes / 2; gap > 0; gap /= 2)
    value += __shfl_xor_sync(full_mask, value, gap);
  return value;
}

// The same for the largest value.
template <class Value> __device__ inline Value warp_max(Value value, int lanes = warp_size) {
  for (int gap = lanes / 2; gap > 0; gap /= 2)
    value = max(value, __shfl_xor_sync(full_mask, value, gap));
  return value;
}

// The sum over the lanes up to and with this one.
__device__ inline int warp_inclusive_sum(int value) {
  for (int gap = 1; gap < warp_size; gap *= 2) {
    const int before = __shfl_up_sync(full_mask, value, gap);
    value += lane_index() >= gap ? before : 0;
  }
  return value;
}

// Reserves `count` consecutive entries of a list for each lane, and returns the index of the lane's
// first. All 32 lanes must call it, and it takes one atomic addition for all of them.
template <class Counter> __device__ inline Counter warp_reserve(Counter *counter, int count) {
  if (!__any_sync(full_mask, count > 0))
    return 0;
  const int end = warp_inclusive_sum(count);
  const Counter first = lane_index() == warp_size - 1 ? atomicAdd(counter, Counter(end)) : 0;
  return __shfl_sync(full_mask, first, warp_size - 1) + end - count;
}

} // namespace ck

#endif
