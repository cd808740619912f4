// The first stage of an assignment: the filter's main loop, with an epilogue that keeps each row's
// two best scores.
#include "cuda/assign/top2.cuh"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/groups.cuh"
#include "cuda/common/global_memory.cuh"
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

// A score's last five bits are replaced by its index among the thread's scores of the tile, so that
// a minimum also tells where it came from. The error bound allows for this (operands.cu).
constexpr uint32_t place_bits = 31;

__device__ inline float with_place(float score, int place) {
  uint32_t key;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" // (a & b) | c
      : "=r"(key)
      : "r"(__float_as_uint(score)), "r"(~place_bits), "r"(place));
  return __uint_as_float(key);
}

// The two lowest scores that one thread has seen of one row, among its quarter of the centres.
//
// Keeping the best two takes four instructions for each score, and their time adds to that of the
// product. So where there are registers to spare, the scores are treated as a table with four
// columns, and only the lowest of each line of the table competes. Any two scores differ in their
// line or in their column, so the second best of all is the second best of the lines' minima or of
// the columns' minima. That takes under three instructions for each score.
template <class Config> class Top2 {
public:
  float best = INFINITY;
  float second = INFINITY;

  // Returns the tile's lowest score.
  __device__ float update(const Scores<Config> &scores, int r, int32_t this_tile) {
    const auto line = [&](int first) {
      float low = scores.at(r, first);
#pragma unroll
      for (int c = 0; width > 1 && c < width; c++) {
        columns[c] = fminf(columns[c], scores.at(r, first + c));
        low = c == 0 ? low : fminf(low, scores.at(r, first + c));
      }
      return with_place(low, first);
    };
    const float before = best;
    float lowest = INFINITY;
#pragma unroll
    for (int i = 0; i < Scores<Config>::per_row; i += 2 * width) {
      const float a = line(i);
      const float b = line(i + width);
      const float low = fminf(a, b);
      second = fminf(fminf(second, fmaxf(a, b)), fmaxf(best, low));
      best = fminf(best, low);
      lowest = i == 0 ? low : fminf(lowest, low);
    }
    tile = best < before ? this_tile : tile;
    return lowest;
  }

  // Completes `second`, and returns the position of `best`, from its line and its column. If the
  // two scores are too close for that to be certain, `second` is set to `best`, and the position
  // may be that of another centre of the same line.
  __device__ int32_t finish() {
    int column = 0;
    float low = columns[0];
#pragma unroll
    for (int c = 1; c < width; c++) {
      second = fminf(second, fmaxf(low, columns[c]));
      column = columns[c] < low ? c : column;
      low = fminf(low, columns[c]);
    }
    if (width > 1 && second <= best + (0x1p-16F * fabsf(best) + 0x1p-100F))
      second = fminf(second, best);
    return Scores<Config>::position(tile, (__float_as_uint(best) & place_bits) + column);
  }

private:
  static constexpr int width = Config::wide_rows ? 1 : 4;
  float columns[4] = {INFINITY, INFINITY, INFINITY, INFINITY};
  int32_t tile = 0;
};

// What the Yinyang bounds need: an upper bound on the distance to the nearest centre, the second
// best score, and the position of the best centre.
struct Decision {
  float upper;
  float runner_up;
  int32_t position; // -1 unless it is the only survivor
};

// Labels a row that has one survivor. Any other row goes to the list of pairs, of ambiguous rows or
// of overflowed rows. `best` has each quarter's best score, and `second` is the lowest of their
// second best. All lanes of the warp must call this, with slot -1 if they own no row.
template <class Config>
__device__ inline Decision decide(const Operands &in, const ck_filter &filter,
                                  const AssignBatch &batch, int32_t slot, ck_rounded row,
                                  Quarters<float> best, float second, Quarters<int32_t> positions) {
  const float lowest = lowest_of(best);
  int32_t position = 0;
#pragma unroll
  for (int q = 0; q < 4; q++)
    position = best.of[q] == lowest ? positions.of[q] : position;
  const bool is_known = Config::wide_rows || second > lowest;
  const ck_rounded best_centre =
      is_known ? in.rounded_centres[position] : centre_from_score(filter, row, lowest);
  const int32_t label = ck_centre_at(in.order, min(position, in.k - 1));
  const float upper = ck_upper_bound(&filter, row, best_centre, lowest);
  const float limit = ck_limit_from_best(&filter, row, best_centre, lowest, upper);
  int survivors = 0;
  float runner_up = second;
#pragma unroll
  for (int q = 0; q < 4; q++) {
    survivors += best.of[q] <= limit;
    runner_up = best.of[q] == lowest ? runner_up : fminf(runner_up, best.of[q]);
  }

  const bool is_row = slot >= 0;
  const bool is_decided = survivors == 1 && second > limit;
  const bool unfiltered = is_row && !is_decided && !is_usable(limit);
  const bool is_ambiguous = is_row && !unfiltered && second <= limit;
  const bool paired = is_row && !is_decided && !unfiltered && !is_ambiguous;
  if (is_row)
    batch.nearest[slot] = is_decided ? label : INT32_MAX;
  if (is_row && !is_decided)
    min_distance_of(batch, slot) = no_distance;

  const int32_t ambiguous_place = warp_reserve(&batch.lists.counts->ambiguous, is_ambiguous);
  int32_t place = warp_reserve(&batch.lists.counts->pairs, paired ? survivors : 0);
  if (is_ambiguous)
    batch.lists.ambiguous[ambiguous_place] = Ambiguous{slot, limit};
  bool fits = true;
#pragma unroll
  for (int q = 0; q < 4; q++)
    if (paired && best.of[q] <= limit)
      fits = store_pair(batch, place++, slot, ck_centre_at(in.order, positions.of[q]));
  if (unfiltered || !fits)
    mark_overflow(batch, slot);
  return Decision{upper, runner_up, is_decided ? position : -1};
}

// A thread owns one row. The block goes through all tiles of centres or, if `Bounded`, through
// those of the groups that any of its rows must examine, whose bounds it then renews.
// filter/tile_config.cuh explains the tile's shape.
template <class Config, bool Bounded>
__device__ inline void top2_block(const Operands &in, const AssignBatch &batch,
                                  const ck_yinyang_bounds &bounds, const Grouping &grouping,
                                  const Queue &queue) {
  __shared__ Quarters<float> bests[Config::threads];
  __shared__ Quarters<float> seconds[Config::threads];
  __shared__ Quarters<int32_t> positions[Config::threads];
  const bool queued = queue.slots != nullptr;
  const auto count = static_cast<int32_t>(queued ? batch.lists.counts->queued : batch.span.count);
  const auto item = static_cast<int32_t>(thread_index());
  const int32_t block_rows =
      min(Config::threads, count - static_cast<int32_t>(blockIdx.x) * Config::threads);
  if (block_rows <= 0)
    return;
  const int32_t any_item = min(item, count - 1);
  const auto any_slot =
      static_cast<int32_t>(queued ? queue.slots[any_item] : batch.span.first + any_item);
  const int32_t slot = item < count ? any_slot : -1;
  const auto row = static_cast<int32_t>(ck_span_row(batch.span, any_slot));
  const int32_t n_tiles = static_cast<int32_t>(ck_ceil_div(in.k, Config::centres));
  prefetch(in.rounded_rows + row);

  Top2<Config> top[4];
  ck_lower_rule rule = {};
  if constexpr (Bounded) {
    const uint64_t own_groups =
        queued ? queue.groups[any_slot - batch.span.first] : ck_all_groups(&bounds);
    const ck_filter filter = filter_of(in);
    rule = ck_lower_rule_of(&filter, in.rounded_rows[row]);
    const uint64_t groups = block_groups<Config>(own_groups);
    const TileGroups tiles(0, n_tiles, groups, grouping);
    if (threadIdx.x == 0)
      atomicAdd(as_atomic(bounds.examined), block_rows * __popcll(groups));
    mainloop<Config>(in, row, tiles, [&](const Scores<Config> &scores, int32_t tile) {
      const int32_t group = grouping.of(tile);
      const bool opens = tile == group * grouping.tiles;
#pragma unroll
      for (int r = 0; r < 4; r++) {
        const float lowest = top[r].update(scores, r, tile);
        float &in_group = own_quarter(bests, r);
        in_group = opens ? lowest : fminf(in_group, lowest);
      }
      if (tile + 1 != (group + 1) * grouping.tiles && tile + 1 != n_tiles)
        return;
      __syncwarp();
      if (slot >= 0)
        ck_set_lower(&bounds, row, rule, group, lowest_of(bests[threadIdx.x]));
      __syncwarp();
    });
  } else {
    const TileRange tiles = {0, n_tiles};
    mainloop<Config>(in, row, tiles, [&](const Scores<Config> &scores, int32_t tile) {
#pragma unroll
      for (int r = 0; r < 4; r++)
        top[r].update(scores, r, tile);
    });
  }

  const ck_rounded rounded = in.rounded_rows[row];
  const ck_filter filter = filter_of(in);
#pragma unroll
  for (int r = 0; r < 4; r++) {
    own_quarter(positions, r) = top[r].finish();
    own_quarter(bests, r) = top[r].best;
    own_quarter(seconds, r) = top[r].second;
  }
  __syncwarp();
  const Decision decision = decide<Config>(in, filter, batch, slot, rounded, bests[threadIdx.x],
                                           lowest_of(seconds[threadIdx.x]), positions[threadIdx.x]);
  if (Bounded && slot >= 0) {
    bounds.upper[row] = decision.upper;
    if (decision.position >= 0)
      ck_set_lower(&bounds, row, rule, grouping.of(decision.position / Config::centres),
                   decision.runner_up);
  }
}

// top2_block() says what a block and a thread own.
template <class Config, bool Bounded>
__global__ void __launch_bounds__(Config::threads, Config::min_blocks)
    top2_kernel(Operands in, AssignBatch batch, ck_yinyang_bounds bounds, Grouping grouping,
                Queue queue) {
  grid_dependency_sync();
  if constexpr (Config::compiled)
    top2_block<Config, Bounded>(in, batch, bounds, grouping, queue);
  else
    __trap();
}

} // namespace

ck_status top2(const Gpu &gpu, const FilterInput &input, const AssignBatch &batch,
               const ck_yinyang_bounds *bounds, bool queued) {
  return with_config(gpu, input.variant, [&](auto config) {
    using Config = decltype(config);
    return launch_filter<Config>(gpu, input,
                                 bounds ? top2_kernel<Config, true> : top2_kernel<Config, false>,
                                 ck_ceil_div(batch.span.count, Config::threads), batch,
                                 bounds ? *bounds : ck_yinyang_bounds{},
                                 Grouping(bounds, Config::centres), queued ? gpu.queue : Queue{});
  });
}

} // namespace ck
