// The row steps of a problem (core/math/problem.h). A step has two stages, between which all its
// blocks must wait: one on the centres, and one in which each block works on its own rows.
#ifndef CK_CUDA_BATCH_ROW_STEPS_CUH
#define CK_CUDA_BATCH_ROW_STEPS_CUH

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "core/math/hartigan.h"
#include "core/math/problem.h"
#include "core/math/topk.h"
#include "cuda/batch/distances.cuh"
#include "cuda/batch/relabel.cuh"
#include "cuda/batch/rounded.cuh"
#include "cuda/batch/scores.cuh"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/rounding.cuh"

namespace ck {

constexpr int max_team_threads = 512;

// A warp's place among those that share a step.
struct WarpShare {
  int32_t index;
  int32_t count;
};

__device__ inline bool uses_filter(ck_step_kind kind) {
  return kind == CK_STEP_ASSIGN || kind == CK_STEP_LOWER_DISTANCES || kind == CK_STEP_FIND_MOVES;
}

// Moves the centres to the means if the step asks for that, and rounds them. As many lanes own a
// centre as it has pieces, or more if lanes would otherwise idle. Cells are negated, so that bias +
// x.(-c) is the score.
static __device__ __noinline__ void prepare_centres(const ck_problem &problem, WarpShare share) {
  const ck_row_step step = problem.state.step;
  const int32_t columns = problem.set.columns;
  const RoundedSet rows(problem.set);
  const RoundedCentres out(problem);
  int lanes = lanes_for(4 * rows.steps);
  const int mean_lanes = min(4 * lanes, warp_size);
  while (lanes < warp_size && share.count * warp_size >= 2 * lanes * step.k)
    lanes *= 2;
  const int at_once = warp_size / lanes;
  if (step.to_means) {
    const int clusters = warp_size / mean_lanes;
    for (int32_t first = share.index * at_once; first < step.k; first += share.count * at_once) {
      for (int32_t c = first + lane_index() / mean_lanes; c < min(first + at_once, step.k);
           c += clusters)
        ck_update_centre(&problem, c, lane_index() % mean_lanes, mean_lanes);
      __syncwarp();
      if (lane_index() < at_once && first + lane_index() < step.k)
        ck_end_update(&problem, first + lane_index());
    }
    __syncwarp();
  }
  for (int32_t c = share.index * at_once + lane_index() / lanes; c < padded_centres(step.k);
       c += share.count * at_once) {
    const Rounding result = round_vector(
        [&](int32_t j) { return step.centres[c * columns + j]; }, c < step.k ? columns : 0,
        rows.frame(problem.set), rows.steps, -1, lanes,
        [&](int32_t column, uint2 cells) { out.piece(c, column, rows.steps) = cells; });
    if (lane_index() % lanes == 0) {
      out.rounded[c] =
          ck_rounded{result.rounded.square, result.clamped ? INFINITY : result.rounded.residual};
      out.biases[c] = c < step.k ? result.rounded.square / 2 : CK_PADDING_SCORE;
    }
  }
}

// A row that the filter has left several centres for.
struct alignas(8) AmbiguousRow {
  int32_t row;
  float limit;
};

// Calls use(row, is_row) for the block's rows, with all lanes of a warp together. Past the last
// row, `row` is that one.
template <class Use> __device__ inline void for_each_row(RowRange range, Use use) {
  for (int32_t first = range.first + threadIdx.x / warp_size * warp_size; first < range.end;
       first += blockDim.x)
    use(min(first + own_slot(), range.end - 1), first + own_slot() < range.end);
}

// Writes each row's centre of the lowest score, and lists the rows for which that may not be the
// nearest.
template <int Steps>
static __device__ __noinline__ void filter_rows(const ck_problem &problem, RowRange range,
                                                float allowance, int32_t *count) {
  const Scorer scorer(problem, allowance);
  const RowScratch scratch(problem);
  AmbiguousRow *ambiguous = reinterpret_cast<AmbiguousRow *>(scratch.lists + range.first);
  for_each_row(range, [&](int32_t row, bool is_row) {
    const ck_rounded rounded = scorer.rows.rounded[row];
    const uint2 *next =
        scorer.rows.pieces +
        scorer.rows.first_piece(min(row + static_cast<int32_t>(blockDim.x), range.end - 1));
    if constexpr (Steps > 0) // a step of eight rows has two cache lines
      prefetch(next + threadIdx.x / 4 % 4 % Steps * warp_size);
    if constexpr (Steps > 4)
      prefetch(next + (threadIdx.x / 4 % 4 + 4) * warp_size);
    const Lowest lowest = scorer.two_lowest<Steps>(row);
    const ck_rounded best = scorer.centres.rounded[lowest.centre];
    const float limit =
        ck_limit_from_best(&scorer.filter, rounded, best, lowest.first,
                           ck_upper_bound(&scorer.filter, rounded, best, lowest.first));
    if (is_row)
      scratch.nearest[row] = lowest.centre;
    if (is_row && !(is_usable(limit) && lowest.second > limit))
      ambiguous[atomicAdd(count, 1)] = AmbiguousRow{row, is_usable(limit) ? limit : INFINITY};
  });
}

// The rows are spread over all warps, so that a short list ends soon.
static __device__ __noinline__ void recheck_rows(const ck_problem &problem, RowRange range,
                                                 float allowance, int32_t count) {
  const int32_t warps = blockDim.x / warp_size;
  const int32_t each = ck_clamp((count + warps - 1) / warps, 8, warp_size);
  if (threadIdx.x / warp_size * each >= count)
    return;
  const Scorer scorer(problem, allowance);
  const RowScratch scratch(problem);
  const AmbiguousRow *ambiguous = reinterpret_cast<AmbiguousRow *>(scratch.lists + range.first);
  for (int32_t first = threadIdx.x / warp_size * each; first < count; first += warps * each) {
    const bool has_row = lane_index() < each && first + lane_index() < count;
    const AmbiguousRow own = ambiguous[has_row ? first + lane_index() : first];
    for (int32_t j = 0; has_row && j < problem.set.columns; j += 16)
      prefetch(ck_set_row(&problem.set, own.row) + j);
    ck_pair best = ck_no_pair();
    scorer.for_each_survivor(own.row, has_row ? own.limit : -INFINITY, -1, [&](int32_t centre) {
      const ck_pair pair = {own.row, centre, pair_distance(problem, own.row, centre)};
      best = centre >= 0 && ck_precedes(pair, best) ? pair : best;
    });
    if (has_row)
      scratch.nearest[own.row] = best.id;
  }
}

__device__ inline void find_nearest(const ck_problem &problem, RowRange range, float allowance) {
  __shared__ int32_t count;
  if (threadIdx.x == 0)
    count = 0;
  __syncthreads();
  const int32_t steps = batch_steps(problem.set.columns);
  if (steps == 1)
    filter_rows<1>(problem, range, allowance, &count);
  else if (steps == 2)
    filter_rows<2>(problem, range, allowance, &count);
  else if (steps == 4)
    filter_rows<4>(problem, range, allowance, &count);
  else if (steps == 8)
    filter_rows<8>(problem, range, allowance, &count);
  else
    filter_rows<0>(problem, range, allowance, &count);
  __syncthreads();
  recheck_rows(problem, range, allowance, count);
  __syncthreads();
}

static __device__ __noinline__ void find_moves(const ck_problem &problem, RowRange range,
                                               float allowance) {
  const Scorer scorer(problem, allowance);
  const double scale = scorer.rows.frame(problem.set).scale;
  for_each_row(range, [&](int32_t row, bool is_row) {
    ck_move_finder finder =
        ck_start_move(&problem, row, pair_distance(problem, row, problem.labels[row]));
    const double farthest =
        ck_move_limit(finder.saving, finder.best.ratio, finder.weight, problem.state.lightest);
    const float limit = ck_score_limit(&scorer.filter, scorer.rows.rounded[row],
                                       ck_framed_distance(farthest, scale));
    scorer.for_each_survivor(row, is_row && finder.saving > 0 ? limit : -INFINITY, finder.best.from,
                             [&](int32_t to) {
                               const double distance = pair_distance(problem, row, to);
                               if (to >= 0)
                                 ck_offer_move(&problem, &finder, to, distance);
                             });
    if (is_row)
      ck_end_move(&problem, &finder);
  });
}

// The second stage of a step. `allowance` is that of filter/self_test.cuh.
__device__ inline void work_on_rows(const ck_problem &problem, RowRange range, float allowance) {
  const ck_step_kind kind = problem.state.step.kind;
  if (kind == CK_STEP_ASSIGN || kind == CK_STEP_LOWER_DISTANCES)
    find_nearest(problem, range, allowance);
  if (kind == CK_STEP_ASSIGN) {
    relabel_rows(problem, range);
  } else if (kind == CK_STEP_FIND_MOVES) {
    find_moves(problem, range, allowance);
  } else if (kind != CK_STEP_NONE) {
    const bool lowers = kind == CK_STEP_LOWER_DISTANCES;
    const int32_t *centres = lowers ? RowScratch(problem).nearest : problem.labels;
    for_each_row(range, [&](int32_t row, bool is_row) {
      const double distance =
          pair_distance(problem, row, kind == CK_STEP_DISTANCES ? 0 : centres[row]);
      if (is_row)
        problem.distances[row] = lowers ? fmin(problem.distances[row], distance) : distance;
    });
  }
}

} // namespace ck

#endif
