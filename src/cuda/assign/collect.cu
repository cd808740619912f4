// The second stage of an assignment: the filter's main loop again, with an epilogue that lists
// every centre within a row's limit.
#include "cuda/assign/collect.cuh"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/groups.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mainloop.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {
namespace {

// A thread's state for its quarter of one row's scores. Once it has found more than `budget`
// survivors, the row overflows.
struct RowQuarter {
  int32_t slot;
  float limit;
  int32_t budget;
};

template <class Config>
__device__ inline void list_survivors(const Operands &in, const AssignBatch &batch,
                                      RowQuarter (&quarters)[4], const Scores<Config> &scores,
                                      int32_t tile) {
  uint32_t survivors[4] = {};
  int count = 0;
#pragma unroll
  for (int r = 0; r < 4; r++) {
    survivors[r] = scores.within(r, quarters[r].limit);
    quarters[r].budget -= __popc(survivors[r]);
    count += quarters[r].budget < 0 ? 0 : __popc(survivors[r]);
  }
  int32_t place = warp_reserve(&batch.lists.counts->pairs, count);
#pragma unroll
  for (int r = 0; r < 4; r++) {
    bool fits = quarters[r].budget >= 0;
    for (uint32_t left = fits ? survivors[r] : 0; left != 0; left &= left - 1) {
      const int32_t position = Scores<Config>::position(tile, __ffs(left) - 1);
      fits = store_pair(batch, place++, quarters[r].slot, ck_centre_at(in.order, position));
    }
    if (!fits) {
      mark_overflow(batch, quarters[r].slot);
      quarters[r] = RowQuarter{-1, -INFINITY, 0};
    }
  }
}

// A thread owns one ambiguous row at a time, and the tile is that of filter/tile_config.cuh. The
// host does not know how many such rows there are, so the grid is fixed. If they are too few to
// fill it, several blocks take the same rows and split the centres. `groups` is null, or as in
// the queue.
template <class Config>
__device__ inline void collect_block(const Operands &in, const AssignBatch &batch,
                                     const Grouping &grouping, const uint64_t *groups) {
  const int32_t count = batch.lists.counts->ambiguous;
  const int32_t row_tiles = (count + Config::threads - 1) / Config::threads;
  const int64_t n_tiles = ck_ceil_div(in.k, Config::centres);
  const auto splits = static_cast<int32_t>(ck_clamp(gridDim.x / max(row_tiles, 1), 1, n_tiles));
  for (int32_t task = blockIdx.x; task < row_tiles * splits; task += gridDim.x) {
    const int32_t item = task / splits * Config::threads + threadIdx.x;
    const int32_t split = task % splits;
    const Ambiguous entry = batch.lists.ambiguous[min(item, count - 1)];
    // In the dense kernel a row costs as much as k / pair_cost pairs.
    const int32_t budget = max(4, in.k / (4 * batch.pair_cost));
    RowQuarter quarters[4];
#pragma unroll
    for (int r = 0; r < 4; r++)
      quarters[r] = RowQuarter{from_owner(entry.slot, r),
                               from_owner(item < count ? entry.limit : -INFINITY, r), budget};
    const uint64_t own_groups =
        groups == nullptr ? every_group : groups[entry.slot - batch.span.first];
    const TileGroups tiles(static_cast<int32_t>(n_tiles * split / splits),
                           static_cast<int32_t>(n_tiles * (split + 1) / splits),
                           block_groups<Config>(own_groups), grouping);
    mainloop<Config>(in, static_cast<int32_t>(ck_span_row(batch.span, entry.slot)), tiles,
                     [&](const Scores<Config> &scores, int32_t tile) {
                       list_survivors(in, batch, quarters, scores, tile);
                     });
  }
}

// collect_block() says what a block and a thread own.
template <class Config>
__global__ void __launch_bounds__(Config::threads, Config::min_blocks)
    collect_kernel(Operands in, AssignBatch batch, Grouping grouping, const uint64_t *groups) {
  grid_dependency_sync();
  if constexpr (Config::compiled)
    collect_block<Config>(in, batch, grouping, groups);
  else
    __trap();
}

} // namespace

ck_status collect(const Gpu &gpu, const FilterInput &input, const AssignBatch &batch,
                  const ck_yinyang_bounds *bounds) {
  const bool pruned = bounds != nullptr && bounds->initialised;
  return with_config(gpu, input.variant, [&](auto config) {
    using Config = decltype(config);
    return launch_filter<Config>(gpu, input, collect_kernel<Config>,
                                 2 * resident_blocks(gpu, input.variant) * gpu.multiprocessors(),
                                 batch, Grouping(bounds, Config::centres),
                                 pruned ? gpu.queue.groups : nullptr);
  });
}

} // namespace ck
