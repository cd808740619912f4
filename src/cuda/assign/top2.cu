// The first stage of a search: the product with each row's two best scores fused in.
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/filter/dispatch.cuh"

namespace ck {
namespace {

// A score's last bits are replaced by its place among the thread's scores of the tile, so that a
// minimum carries its place along.
constexpr uint32_t place_bits = 31;

__device__ inline float with_place(float score, int place) {
  uint32_t key;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" // (a & b) | c
      : "=r"(key)
      : "r"(__float_as_uint(score)), "r"(~place_bits), "r"(place));
  return __uint_as_float(key);
}

// What one thread has seen of one row: a quarter of the centres.
//
// Keeping the best two takes four operations a score, whose time adds to the product's. So where
// registers allow, the scores are seen as a table of four columns, and only each line's lowest
// takes part. Two scores differ in their line or in their column, so the second best of all is the
// second best of the lines or of the columns. That takes under three operations.
template <class S> class Leaders {
public:
  float best = INFINITY;
  float second = INFINITY;

  // Returns the tile's lowest score.
  __device__ float take(const Scores<S> &scores, int r, int32_t this_tile) {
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
    for (int i = 0; i < Scores<S>::per_row; i += 2 * width) {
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

  // Completes `second`, and returns the position of `best`. If the two are too close for a line and
  // a column to tell it, `second` is set to `best`, and the position may be that of a neighbour.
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
    return Scores<S>::position(tile, (__float_as_uint(best) & place_bits) + column);
  }

private:
  static constexpr int width = S::streamed ? 1 : 4;
  float columns[4] = {INFINITY, INFINITY, INFINITY, INFINITY};
  int32_t tile = 0;
};

// Groups of `tiles` tiles each. The division is by way of a reciprocal, which is exact while both
// numbers are under 2^20.
struct Grouping {
  int32_t tiles;
  uint64_t reciprocal;

  explicit Grouping(int32_t tiles)
      : tiles(tiles), reciprocal(ck_ceil_div(int64_t{1} << 40, tiles)) {}
  __device__ int32_t of(int32_t tile) const {
    return static_cast<int32_t>(static_cast<uint32_t>(tile) * reciprocal >> 40);
  }
};

// The tiles of the groups whose bits are set.
struct TileGroups {
  int32_t first;
  int32_t end;
  uint32_t groups;
  const Grouping &grouping;

  __device__ int32_t after(int32_t tile) const {
    const int32_t group = grouping.of(tile);
    const uint32_t later = groups & ~((2U << group) - 1);
    if (tile + 1 != (group + 1) * grouping.tiles)
      return tile + 1;
    return later == 0 ? end : (__ffs(later) - 1) * grouping.tiles;
  }
};

struct Verdict {
  float upper;
  float runner_up;
  int32_t position; // -1 unless it is the only survivor
};

// Every thread of the warp calls this, with slot -1 if it owns no row.
template <class S>
__device__ inline Verdict decide(const Operands &in, const ck_filter &filter, const Search &search,
                                 int32_t slot, ck_rounded row, Quarters<float> best, float second,
                                 Quarters<int32_t> positions) {
  const float lowest = lowest_of(best);
  int32_t position = 0;
#pragma unroll
  for (int q = 0; q < 4; q++)
    position = best.of[q] == lowest ? positions.of[q] : position;
  const bool is_known = S::streamed || second > lowest;
  const ck_rounded leader =
      is_known ? in.rounded_centres[position] : any_centre(filter, row, lowest);
  const int32_t label = ck_centre_at(in.order, min(position, in.k - 1));
  const float upper = ck_upper_bound(&filter, row, leader, lowest);
  const float limit = ck_limit_from_best(&filter, row, leader, lowest, upper);
  int survivors = 0;
  float runner_up = second;
#pragma unroll
  for (int q = 0; q < 4; q++) {
    survivors += best.of[q] <= limit;
    runner_up = best.of[q] == lowest ? runner_up : fminf(runner_up, best.of[q]);
  }

  const bool is_row = slot >= 0;
  const bool is_sure = survivors == 1 && second > limit;
  const bool unfiltered = is_row && !is_sure && !(limit < CK_PADDING_SCORE / 2);
  const bool in_doubt = is_row && !unfiltered && second <= limit;
  const bool paired = is_row && !is_sure && !unfiltered && !in_doubt;
  if (is_row)
    search.nearest[slot] = is_sure ? label : INT32_MAX;
  if (is_row && !is_sure)
    least_of(search, slot) = unsettled;

  const int32_t doubt = reserve(&search.lists.counts->doubts, in_doubt);
  int32_t place = reserve(&search.lists.counts->pairs, paired ? survivors : 0);
  if (in_doubt)
    search.lists.doubts[doubt] = Doubt{slot, limit};
  bool has_room = true;
#pragma unroll
  for (int q = 0; q < 4; q++)
    if (paired && best.of[q] <= limit)
      has_room = put_pair(search, place++, slot, ck_centre_at(in.order, positions.of[q]));
  if (unfiltered || !has_room)
    crowd(search, slot);
  return Verdict{upper, runner_up, is_sure ? position : -1};
}

// The groups that any row of the block must examine.
__device__ inline uint32_t block_groups(uint32_t own) {
  __shared__ uint32_t groups;
  if (threadIdx.x == 0)
    groups = 0;
  __syncthreads();
  for (int gap = warp_size / 2; gap > 0; gap /= 2)
    own |= __shfl_xor_sync(all_lanes, own, gap);
  if (lane_index() == 0)
    atomicOr(&groups, own);
  __syncthreads();
  return groups;
}

// A block owns one row for each thread, and meets all centres or all those of its groups.
template <class S, bool Bounded>
__device__ inline void screen_block(const Operands &in, const Search &search,
                                    const ck_yinyang_bounds &bounds, const Grouping &grouping,
                                    const Queue &queue) {
  __shared__ Quarters<float> bests[S::threads];
  __shared__ Quarters<float> seconds[S::threads];
  __shared__ Quarters<int32_t> positions[S::threads];
  const bool queued = Bounded && bounds.initialised;
  const auto count = static_cast<int32_t>(queued ? search.lists.counts->queued : search.span.count);
  const auto item = static_cast<int32_t>(thread_index());
  const int32_t block_rows = min(S::threads, count - static_cast<int32_t>(blockIdx.x) * S::threads);
  if (block_rows <= 0)
    return;
  const int32_t any_item = min(item, count - 1);
  const Queue::Entry entry =
      queued ? queue.sorted[any_item]
             : Queue::Entry{static_cast<int32_t>(search.span.first + any_item), 0};
  const int32_t any_slot = entry.number;
  const int32_t slot = item < count ? any_slot : -1;
  const auto row = static_cast<int32_t>(ck_span_row(search.span, any_slot));
  const int32_t n_tiles = static_cast<int32_t>(ck_ceil_div(in.k, S::centres));
  prefetch(in.rounded_rows + row);

  Leaders<S> leaders[4];
  ck_lower_rule rule = {};
  if constexpr (Bounded) {
    const ck_filter filter = filter_of(in);
    rule = ck_lower_rule_of(&filter, in.rounded_rows[row]);
    const uint32_t groups = queued ? block_groups(entry.groups) : ck_all_groups(&bounds);
    const TileGroups tiles = {(__ffs(groups) - 1) * grouping.tiles, n_tiles, groups, grouping};
    if (threadIdx.x == 0)
      atomicAdd(as_atomic(bounds.examined), block_rows * __popc(groups));
    sweep<S>(in, row, tiles, [&](const Scores<S> &scores, int32_t tile) {
      const int32_t group = grouping.of(tile);
      const bool opens = tile == group * grouping.tiles;
#pragma unroll
      for (int r = 0; r < 4; r++) {
        const float lowest = leaders[r].take(scores, r, tile);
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
    sweep<S>(in, row, tiles, [&](const Scores<S> &scores, int32_t tile) {
#pragma unroll
      for (int r = 0; r < 4; r++)
        leaders[r].take(scores, r, tile);
    });
  }

  const ck_rounded rounded = in.rounded_rows[row];
  const ck_filter filter = filter_of(in);
#pragma unroll
  for (int r = 0; r < 4; r++) {
    own_quarter(positions, r) = leaders[r].finish();
    own_quarter(bests, r) = leaders[r].best;
    own_quarter(seconds, r) = leaders[r].second;
  }
  __syncwarp();
  const Verdict verdict = decide<S>(in, filter, search, slot, rounded, bests[threadIdx.x],
                                    lowest_of(seconds[threadIdx.x]), positions[threadIdx.x]);
  if (Bounded && slot >= 0) {
    bounds.upper[row] = verdict.upper;
    if (verdict.position >= 0)
      ck_set_lower(&bounds, row, rule, grouping.of(verdict.position / S::centres),
                   verdict.runner_up);
  }
}

template <class S, bool Bounded>
__global__ void __launch_bounds__(S::threads, S::blocks)
    screen_kernel(Operands in, Search search, ck_yinyang_bounds bounds, Grouping grouping,
                  Queue queue) {
  follow();
  if constexpr (S::compiled)
    screen_block<S, Bounded>(in, search, bounds, grouping, queue);
  else
    __trap();
}

} // namespace

void choose_variant(const Gpu &gpu, PreparedRows &rows) {
  const int32_t steps = rows.steps;
  const auto fits = [&](auto shape) {
    using S = decltype(shape);
    const auto bytes = static_cast<int64_t>(S::ring_bytes + S::threads * shared_bytes_per_row);
    return steps <= S::steps && bytes <= gpu.shared_bytes;
  };
  rows.variant = Variant::streamed;
  for (Variant held : {Variant::held_16, Variant::held_8, Variant::held_4, Variant::held_1})
    if (!gpu.force_streamed && with_shape(gpu, held, fits))
      rows.variant = held;
  rows.tile_centres = with_shape(gpu, rows.variant, [](auto shape) { return shape.centres; });
}

ck_status screen(const Gpu &gpu, const FilterInput &input, const Search &search,
                 const ck_yinyang_bounds *bounds) {
  return with_shape(gpu, input.variant, [&](auto shape) {
    using S = decltype(shape);
    return launch_filter<S>(gpu, input, bounds ? screen_kernel<S, true> : screen_kernel<S, false>,
                            ck_ceil_div(search.span.count, S::threads), search,
                            bounds ? *bounds : ck_yinyang_bounds{},
                            Grouping(bounds ? bounds->group_size / S::centres : 1), gpu.queue);
  });
}

} // namespace ck
