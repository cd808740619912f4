// Finds the tiles that a block must go through, given the Yinyang groups that its rows need.
#ifndef CK_CUDA_ASSIGN_GROUPS_CUH
#define CK_CUDA_ASSIGN_GROUPS_CUH

#include "core/base/base.h"
#include "core/math/yinyang.h"
#include "cuda/common/warp.cuh"

namespace ck {

// A set of groups that stands for all tiles, with or without bounds.
constexpr uint64_t every_group = UINT64_MAX;

// Finds the group of a tile, where each group has `tiles` tiles. It divides by multiplying with a
// reciprocal, which is exact while both numbers are under 2^20.
struct Grouping {
  int32_t tiles;
  uint64_t reciprocal;

  // `bounds` may be null.
  Grouping(const ck_yinyang_bounds *bounds, int32_t tile_centres)
      : tiles(bounds == nullptr ? 1 : bounds->group_size / tile_centres),
        reciprocal(ck_ceil_div(int64_t{1} << 40, tiles)) {}
  __device__ int32_t of(int32_t tile) const {
    return static_cast<int32_t>(static_cast<uint32_t>(tile) * reciprocal >> 40);
  }
};

// Of the tiles from `start` to before `end`, those of the groups whose bits are set.
struct TileGroups {
  int32_t end;
  uint64_t groups;
  const Grouping &grouping;
  int32_t first;

  __device__ TileGroups(int32_t start, int32_t end, uint64_t groups, const Grouping &grouping)
      : end(end), groups(groups), grouping(grouping), first(after(start - 1)) {}
  __device__ int32_t after(int32_t tile) const {
    if (groups == every_group || tile + 1 >= end)
      return tile + 1;
    const int32_t group = grouping.of(tile + 1);
    const uint64_t left = groups >> group;
    return left == 0 ? end : max(tile + 1, (group + __ffsll(left) - 1) * grouping.tiles);
  }
};

// The groups that any row of the block must examine. The block must pass a barrier before it calls
// this again.
template <class Config> __device__ inline uint64_t block_groups(uint64_t own) {
  __shared__ uint64_t of_warp[Config::threads / warp_size];
  for (int gap = warp_size / 2; gap > 0; gap /= 2)
    own |= __shfl_xor_sync(full_mask, own, gap);
  if (lane_index() == 0)
    of_warp[threadIdx.x / warp_size] = own;
  __syncthreads();
  for (const uint64_t groups : of_warp)
    own |= groups;
  return own;
}

} // namespace ck

#endif
