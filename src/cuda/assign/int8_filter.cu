// The filter's main loop in 8-bit integers, with an epilogue that lists every centre whose score
// may be within a row's limit, by the bound of core/math/int8_bound.h.
//
// The allowance for a row and a centre is at most the centre's scale times a constant of the row.
// So two fused multiply-adds turn a product into a lower bound on the score.
#include "cuda/assign/int8_filter.cuh"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/int8_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/int8_lists.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mainloop.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/filter/quantise.cuh"

namespace ck {
namespace {

struct RowBound {
  float scale;
  float allowance; // for a centre, this times the centre's scale
  float limit;
};

// The allowance divided by a centre's scale grows with that scale, so the largest scale gives one
// that holds for all.
__device__ inline float allowance_of(ck_rounded row, Quantised quantised, WorstQuantised worst) {
  return CK_INT8_ALLOWANCE(ck_sqrt(row.square), quantised.residual, worst.norm * worst.scale,
                           worst.residual * worst.scale) /
         worst.scale;
}

template <class Config>
__device__ inline Scores<Config> lower_bounds(const Products<Config> &products,
                                              const RowBound (&rows)[4], const float4 *centres) {
  Scores<Config> scores;
#pragma unroll
  for (int n = 0; n < Config::centres / 8; n++) {
    const float4 two = centres[4 * n + lane_index() % 4]; // their biases, and then their scales
    const auto lower = [&](int32_t product, int r, float scale, float bias) {
      return fmaf(fmaf(static_cast<float>(product), rows[r].scale, -rows[r].allowance), scale,
                  bias);
    };
#pragma unroll
    for (int m = 0; m < 2; m++) {
      const int4 four = products.fragments[m][n];
      scores.fragments[m][n] = make_float4(
          lower(four.x, 2 * m, two.z, two.x), lower(four.y, 2 * m, two.w, two.y),
          lower(four.z, 2 * m + 1, two.z, two.x), lower(four.w, 2 * m + 1, two.w, two.y));
    }
  }
  return scores;
}

// `previous_centres` and `candidates` start at those of the thread's row 0. A row that has too many
// candidates gets a limit that no score meets.
template <class Config>
__device__ inline void list_candidates(const Scores<Config> &scores, int32_t tile,
                                       RowBound (&rows)[4], PreviousCentre *previous_centres,
                                       int32_t *candidates) {
  bool any[4];
#pragma unroll
  for (int r = 0; r < 4; r++)
    any[r] = scores.lowest(r) <= rows[r].limit;
  if (!(any[0] | any[1] | any[2] | any[3]))
    return;
#pragma unroll
  for (int r = 0; r < 4; r++) {
    if (!any[r])
      continue;
    PreviousCentre &previous = previous_centres[8 * r];
    for (uint32_t left = scores.within(r, rows[r].limit); left != 0; left &= left - 1) {
      const int32_t position = Scores<Config>::position(tile, __ffs(left) - 1);
      if (position == previous.position)
        continue;
      const int32_t place = atomicAdd(&previous.candidates, 1);
      if (place < max_candidates)
        candidates[8 * r * max_candidates + place] = position;
      else
        rows[r].limit = -INFINITY;
    }
  }
}

// A thread owns one row, and the block goes through all tiles of centres. filter/tile_config.cuh
// explains the tile's shape.
template <class Config>
__device__ inline void int8_filter_block(const Operands &in, const Int8Input &int8,
                                         const AssignBatch &batch, const Int8Lists &lists,
                                         int32_t *queue) {
  __shared__ PreviousCentre previous_centres[Config::threads];
  const auto item = static_cast<int32_t>(thread_index());
  const bool is_row = item < batch.span.count;
  const int64_t any_item = ck_min(item, batch.span.count - 1);
  const auto slot = static_cast<int32_t>(batch.span.first + any_item);
  const auto row = static_cast<int32_t>(ck_span_row(batch.span, slot));
  PreviousCentre &previous = previous_centres[threadIdx.x] = lists.previous_centres[any_item];
  const Quantised quantised = int8.rows[row];
  const float allowance = allowance_of(in.rounded_rows[row], quantised, *int8.worst);
  RowBound rows[4];
#pragma unroll
  for (int r = 0; r < 4; r++)
    rows[r] = RowBound{from_owner(quantised.scale, r), from_owner(allowance, r),
                       from_owner(is_row ? previous.limit : -INFINITY, r)};

  const int to_row_0 = lane_index() / 4 - lane_index();
  const TileRange tiles = {0, static_cast<int32_t>(ck_ceil_div(in.k, Config::centres))};
  mainloop<Config, Products>(
      in, row, tiles, [&](const Products<Config> &products, int32_t tile, const float4 *centres) {
        list_candidates(lower_bounds(products, rows, centres), tile, rows, &previous + to_row_0,
                        lists.candidates + (item + to_row_0) * max_candidates);
      });

  Counts *counts = batch.lists.counts;
  const bool is_queued =
      is_row && (previous.candidates > max_candidates || previous.limit == -INFINITY);
  const bool is_undecided = is_row && !is_queued && previous.candidates > 0;
  const int32_t queue_place = warp_reserve(&counts->queued, is_queued);
  const int32_t place = warp_reserve(&counts->undecided, is_undecided);
  const int32_t candidates = warp_sum(is_undecided ? previous.candidates : 0);
  if (lane_index() == 0)
    atomicAdd(&counts->candidates, candidates);
  if (is_queued) {
    queue[queue_place] = slot;
  } else if (is_undecided) {
    lists.undecided[place] = item;
    lists.previous_centres[item] = previous;
  } else if (is_row) {
    batch.nearest[slot] = ck_centre_at(in.order, previous.position);
  }
}

// int8_filter_block() says what a block and a thread own.
template <class Config>
__global__ void __launch_bounds__(Config::threads, Config::min_blocks)
    int8_filter_kernel(Operands in, Int8Input int8, AssignBatch batch, Int8Lists lists,
                       int32_t *queue) {
  grid_dependency_sync();
  // Quantised rows have at least two steps.
  if constexpr (Config::compiled && Config::steps > 1)
    int8_filter_block<Config>(in, int8, batch, lists, queue);
  else
    __trap();
}

} // namespace

ck_status int8_filter(const Gpu &gpu, const Int8Input &int8, const AssignBatch &batch,
                      const Int8Lists &lists) {
  return with_config(gpu, int8.filter.variant, [&](auto config) {
    using Config = decltype(config);
    return launch_filter<Config>(gpu, int8.filter, int8_filter_kernel<Config>,
                                 ck_ceil_div(batch.span.count, Config::threads), int8, batch, lists,
                                 gpu.queue.slots);
  });
}

} // namespace ck
