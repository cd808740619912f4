// Scores single pairs of a row and a centre in half precision: the previous centres before the
// 8-bit filter, and its candidates after it.
#include "cuda/assign/pair_scores.cuh"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/int8_lists.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/pieces.cuh"

namespace ck {
namespace {

constexpr int row_lanes = 8; // which read 128 adjacent bytes
constexpr int warp_rows = warp_size / row_lanes;
constexpr int threads = 256;
constexpr int blocks = 4; // for each multiprocessor

// The score of a row and a centre, in all lanes of the row, or infinity for position -1. A lane
// rounds once for every eight columns, which is well within the allowance for the tensor cores.
__device__ inline float pair_score(const PairOperands &operands, int32_t row, int32_t position) {
  const Operands &in = operands.in;
  const int32_t pieces = position < 0 ? 0 : pieces_of(in.steps);
  const int32_t own = lane_index() % row_lanes;
  const auto in_row = [&](int32_t piece) {
    return row_cell(row, piece * piece_columns, in.steps, operands.wide_rows) / piece_columns;
  };
  const uint4 *x = reinterpret_cast<const uint4 *>(in.rows) + in_row(own);
  const auto x_step = static_cast<int32_t>(in_row(row_lanes) - in_row(0));
  const uint4 *c = operands.centres + int64_t{position} * pieces + own;
  const float bias = position < 0 ? INFINITY : __ldg(in.biases + bias_cell(position));
  float sum = 0;
#pragma unroll 4
  for (int32_t piece = own; piece < pieces; piece += row_lanes, x += x_step, c += row_lanes) {
    const Widened left = widen(__ldg(x));
    const Widened right = widen(__ldg(c));
#pragma unroll
    for (int j = 0; j < piece_columns; j++)
      sum = fmaf(left.cells[j], right.cells[j], sum);
  }
  return bias + warp_sum(sum, row_lanes);
}

// No centre that is as near to the row as `centre` has a higher score than this.
__device__ inline float limit_from(const Operands &in, int32_t row, Candidate centre) {
  const ck_filter filter = filter_of(in);
  const ck_rounded x = in.rounded_rows[row];
  const ck_rounded c = in.rounded_centres[centre.position];
  return ck_limit_from_best(&filter, x, c, centre.score,
                            ck_upper_bound(&filter, x, c, centre.score));
}

// A thread owns one row, and eight lanes score their rows together, one after the other.
__global__ void __launch_bounds__(threads, blocks)
    previous_centres_kernel(PairOperands operands, AssignBatch batch, Int8Lists lists,
                            const int32_t *labels) {
  grid_dependency_sync();
  const int64_t item = ck_min(thread_index(), batch.span.count - 1);
  const auto row = static_cast<int32_t>(ck_span_row(batch.span, batch.span.first + item));
  Candidate previous = {0, min(labels[row], operands.in.k - 1)};
#pragma unroll 1
  for (int owner = 0; owner < row_lanes; owner++) {
    const float score = pair_score(operands, __shfl_sync(full_mask, row, owner, row_lanes),
                                   __shfl_sync(full_mask, previous.position, owner, row_lanes));
    previous.score = owner == lane_index() % row_lanes ? score : previous.score;
  }
  const float limit = limit_from(operands.in, row, previous);
  if (thread_index() < batch.span.count)
    lists.previous_centres[item] =
        PreviousCentre{previous.position, previous.score, is_usable(limit) ? limit : -INFINITY, 0};
}

// A lane keeps every eighth of a row's candidates, and one more place for the previous centre.
constexpr int lane_candidates = max_candidates / row_lanes;
using LaneCandidates = Candidate[lane_candidates + 1];

// Scores a row's candidates into `own`, and returns the best, which may be the previous centre.
__device__ inline Candidate score_candidates(const PairOperands &operands, int32_t row,
                                             PreviousCentre previous, const int32_t *positions,
                                             LaneCandidates &own) {
  const int lane = lane_index() % row_lanes;
  const int most = warp_max(previous.candidates);
  Candidate best = {previous.score, previous.position};
  own[lane_candidates] = {lane == 0 ? previous.score : INFINITY, previous.position};
#pragma unroll
  for (int i = 0; i < lane_candidates; i++) {
    const int first = i * row_lanes;
    own[i] = {INFINITY, first + lane < previous.candidates ? positions[first + lane] : -1};
#pragma unroll 1
    for (int owner = 0; owner < min(row_lanes, most - first); owner++) {
      const int32_t position = __shfl_sync(full_mask, own[i].position, owner, row_lanes);
      const float score = pair_score(operands, row, position);
      own[i].score = owner == lane ? score : own[i].score;
      best = score < best.score ? Candidate{score, position} : best;
    }
  }
  return best;
}

// Eight lanes own one undecided row at a time.
__global__ void __launch_bounds__(threads, blocks)
    rescore_kernel(PairOperands operands, AssignBatch batch, Int8Lists lists) {
  grid_dependency_sync();
  const int32_t count = batch.lists.counts->undecided;
  for (int64_t first = thread_index() / warp_size * warp_rows; first < count;
       first += thread_count() / row_lanes) {
    const int64_t entry = first + lane_index() / row_lanes;
    const int32_t item = lists.undecided[ck_min(entry, count - 1)];
    const auto slot = static_cast<int32_t>(batch.span.first + item);
    const auto row = static_cast<int32_t>(ck_span_row(batch.span, slot));
    const PreviousCentre previous = lists.previous_centres[item];
    LaneCandidates own;
    const Candidate best =
        score_candidates(operands, row, previous, lists.candidates + item * max_candidates, own);
    // The best centre gives no limit if it was clamped.
    const float limit = fminf(previous.limit, limit_from(operands.in, row, best));
    int survivors = 0;
    for (const Candidate &candidate : own)
      survivors += entry < count && candidate.score <= limit;
    const bool is_paired = warp_sum(survivors, row_lanes) > 1;
    if (entry < count && lane_index() % row_lanes == 0) {
      batch.nearest[slot] = is_paired ? INT32_MAX : ck_centre_at(operands.in.order, best.position);
      if (is_paired)
        min_distance_of(batch, slot) = no_distance;
    }
    __syncwarp();
    int32_t place = warp_reserve(&batch.lists.counts->pairs, is_paired ? survivors : 0);
    for (const Candidate &candidate : own)
      if (is_paired && candidate.score <= limit &&
          !store_pair(batch, place++, slot, ck_centre_at(operands.in.order, candidate.position)))
        mark_overflow(batch, slot);
  }
}

} // namespace

ck_status score_previous_centres(const Gpu &gpu, const PairOperands &operands,
                                 const AssignBatch &batch, const Int8Lists &lists,
                                 const int32_t *labels) {
  return launch_dependent(gpu, previous_centres_kernel,
                          Grid{ck_ceil_div(batch.span.count, threads), threads}, operands, batch,
                          lists, labels);
}

ck_status rescore(const Gpu &gpu, const PairOperands &operands, const AssignBatch &batch,
                  const Int8Lists &lists) {
  return launch_dependent(gpu, rescore_kernel, Grid{blocks * gpu.multiprocessors(), threads},
                          operands, batch, lists);
}

} // namespace ck
