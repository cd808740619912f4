// The row steps of a problem (core/math/problem.h). A step has two stages, between which all its
// warps must wait: one on the centres, and one on the rows. Within a stage, warps work alone.
#ifndef CK_CUDA_BATCH_ROW_STEPS_CUH
#define CK_CUDA_BATCH_ROW_STEPS_CUH

#include "core/base/base.h"
#include "core/math/cluster_sums.h"
#include "core/math/error_bound.h"
#include "core/math/hartigan.h"
#include "core/math/problem.h"
#include "core/math/topk.h"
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
  int lanes = lanes_for_row(rows.steps);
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

// A row that the filter has left several centres for, and one that changes cluster.
struct AmbiguousRow {
  int32_t row;
  float limit;
};

struct MovedRow {
  int32_t row;
  int16_t from;
  int16_t to;
};

// Each list is worked off when it has an entry for every lane, so that few lanes idle.
struct WarpLists {
  AmbiguousRow ambiguous[2 * warp_size];
  MovedRow moved[3 * warp_size];
};

template <class Entry>
__device__ inline void append(Entry *list, int &count, bool adds, Entry entry) {
  const unsigned adding = __ballot_sync(full_mask, adds);
  if (adds)
    list[count + __popc(adding & ((1U << lane_index()) - 1))] = entry;
  count += __popc(adding);
  __syncwarp();
}

// Neighbouring lanes take neighbouring cells, and read several before they add any.
static __device__ __noinline__ void move_rows(const ck_problem &problem, const MovedRow *moved,
                                              int count) {
  constexpr int ahead = 4;
  const int32_t columns = problem.set.columns;
  const double *cells = in_global(problem.set.cells);
  const double *weights = problem.set.weights;
  const ck_limb_layout *layouts = in_global(problem.sums.layouts);
  int64_t *sums = in_global(problem.sums.cells);
  const auto width = static_cast<int32_t>(problem.sums.width);
  for (int i = lane_index(); i < count; i += warp_size)
    ck_relabel_row(&problem, moved[i].row, moved[i].from, moved[i].to);
  if (lane_index() == 0)
    ck_count_moved_rows(&problem, count);
  const int32_t items = count * columns;
  for (int32_t first = lane_index(); first < items; first += ahead * warp_size) {
    double values[ahead];
    int32_t entries[ahead];
#pragma unroll
    for (int i = 0; i < ahead; i++) {
      const int32_t item = min(first + i * warp_size, items - 1);
      entries[i] = static_cast<uint32_t>(item) / static_cast<uint32_t>(columns);
      values[i] = cells[(moved[entries[i]].row - entries[i]) * columns + item];
    }
#pragma unroll
    for (int i = 0; i < ahead; i++) {
      const int32_t item = first + i * warp_size;
      const MovedRow move = moved[entries[i]];
      const ck_binary weight = ck_row_weight(weights, move.row);
      if (item >= items || weight.digits == 0)
        continue;
      const ck_limb_layout layout = layouts[item - entries[i] * columns];
      ck_exact_add(sums + move.to * width, layout, values[i], weight, 1);
      if (move.from >= 0)
        ck_exact_add(sums + move.from * width, layout, values[i], weight, -1);
    }
  }
  __syncwarp();
}

__device__ inline double distance_to_centre(const ck_problem &problem, int32_t row,
                                            int32_t centre) {
  const int32_t columns = problem.set.columns;
  return row_distance(in_global(problem.set.cells) + row * columns,
                      in_global(problem.state.step.centres) + centre * columns, columns);
}

// The nearest centre of a lane's row among its survivors. A lane without a row has the limit
// -INFINITY.
static __device__ __noinline__ int32_t recheck(const ck_problem &problem, const Scorer &scorer,
                                               AmbiguousRow own) {
  const double *cells = ck_set_row(&problem.set, own.row);
  for (int32_t j = 0; own.limit > -INFINITY && j < problem.set.columns; j += 16)
    prefetch(cells + j);
  ck_pair best = ck_no_pair();
  scorer.for_each_survivor(own.row, own.limit, [&](int32_t centre) {
    const ck_pair pair = {own.row, centre, distance_to_centre(problem, own.row, centre)};
    best = ck_precedes(pair, best) ? pair : best;
  });
  return best.id;
}

// CK_STEP_ASSIGN and CK_STEP_LOWER_DISTANCES.
static __device__ __noinline__ void find_nearest(const ck_problem &problem, WarpShare share,
                                                 float allowance) {
  __shared__ WarpLists all_lists[max_team_threads / warp_size];
  WarpLists &lists = all_lists[threadIdx.x / warp_size];
  const Scorer scorer(problem, allowance);
  const int32_t rows = problem.set.rows;
  const int32_t stride = share.count * warp_size;
  const bool assigns = problem.state.step.kind == CK_STEP_ASSIGN;
  const int32_t *labels = in_global(problem.labels);
  int n_ambiguous = 0;
  int n_moved = 0;
  const auto record = [&](bool is_known, int32_t row, int32_t label, int32_t nearest) {
    if (assigns)
      append(lists.moved, n_moved, is_known && nearest != label,
             MovedRow{row, static_cast<int16_t>(label), static_cast<int16_t>(nearest)});
    else if (is_known)
      problem.distances[row] =
          fmin(problem.distances[row], distance_to_centre(problem, row, nearest));
  };
  for (int32_t first = share.index * warp_size; first < rows || n_ambiguous + n_moved > 0;
       first += stride) {
    if (first < rows) {
      const bool is_row = first + own_slot() < rows;
      const int32_t row = min(first + own_slot(), rows - 1);
      const int32_t label = labels[row];
      const ck_rounded rounded = scorer.rows.rounded[row];
      const char *next =
          reinterpret_cast<const char *>(scorer.rows.row(min(first + stride, rows - 1) / 32 * 32));
      for (int32_t line = lane_index(); line < 8 * scorer.rows.steps; line += warp_size)
        prefetch(next + 128 * line);
      const Lowest lowest =
          scorer.k <= 32 ? scorer.two_lowest<32>(row) : scorer.two_lowest<64>(row);
      const ck_rounded best = scorer.centres.rounded[lowest.centre];
      const float limit =
          ck_limit_from_best(&scorer.filter, rounded, best, lowest.first,
                             ck_upper_bound(&scorer.filter, rounded, best, lowest.first));
      const bool is_decided = is_usable(limit) && lowest.second > limit;
      append(lists.ambiguous, n_ambiguous, is_row && !is_decided,
             AmbiguousRow{row, is_usable(limit) ? limit : INFINITY});
      record(is_row && is_decided, row, label, lowest.centre);
    }
    const int least = first + stride < rows ? warp_size : 1;
    if (n_ambiguous >= least) {
      const bool has_row = lane_index() < n_ambiguous;
      const AmbiguousRow own =
          has_row ? lists.ambiguous[n_ambiguous - 1 - lane_index()] : AmbiguousRow{0, -INFINITY};
      n_ambiguous = max(n_ambiguous - warp_size, 0);
      const int32_t nearest = recheck(problem, Scorer(scorer), own);
      record(has_row, own.row, has_row ? labels[own.row] : 0, nearest);
      __syncwarp();
    }
    if (n_moved >= least) {
      move_rows(problem, lists.moved, n_moved);
      n_moved = 0;
    }
  }
}

static __device__ __noinline__ void find_moves(const ck_problem &problem, WarpShare share,
                                               float allowance) {
  const Scorer scorer(problem, allowance);
  const int32_t rows = problem.set.rows;
  const double scale = scorer.rows.frame(problem.set).scale;
  for (int32_t first = share.index * warp_size; first < rows; first += share.count * warp_size) {
    const bool is_row = first + own_slot() < rows;
    const int32_t row = min(first + own_slot(), rows - 1);
    ck_move_finder finder =
        ck_start_move(&problem, row, distance_to_centre(problem, row, problem.labels[row]));
    const double farthest =
        ck_move_limit(finder.saving, finder.best.ratio, finder.weight, problem.state.lightest);
    const float limit = ck_score_limit(&scorer.filter, scorer.rows.rounded[row],
                                       ck_framed_distance(farthest, scale));
    scorer.for_each_survivor(row, is_row && finder.saving > 0 ? limit : -INFINITY, [&](int32_t to) {
      if (to != finder.best.from)
        ck_offer_move(&problem, &finder, to, distance_to_centre(problem, row, to));
    });
    if (is_row)
      ck_end_move(&problem, &finder);
  }
}

// The second stage of a step. `allowance` is that of filter/self_test.cuh.
__device__ inline void work_on_rows(const ck_problem &problem, WarpShare share, float allowance) {
  const ck_step_kind kind = problem.state.step.kind;
  if (kind == CK_STEP_FIND_MOVES)
    find_moves(problem, share, allowance);
  else if (uses_filter(kind))
    find_nearest(problem, share, allowance);
  else if (kind != CK_STEP_NONE)
    for (int32_t row = share.index * warp_size + lane_index(); row < problem.set.rows;
         row += share.count * warp_size)
      problem.distances[row] =
          distance_to_centre(problem, row, kind == CK_STEP_OWN_DISTANCES ? problem.labels[row] : 0);
}

} // namespace ck

#endif
