// The filter's main loop with an epilogue for neighbours. A query's limit depends on its k-th best
// score so far, or on the radius, so almost every tile is rejected by one comparison for each
// score, and no matrix of all distances is ever stored.
#include "cuda/knn/topk_filter.cuh"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mainloop.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/knn/batch.cuh"
#include "cuda/knn/candidates.cuh"
#include "cuda/knn/probe.cuh"

namespace ck {
namespace {

// The warp compacts the list of each lane that sets `wanted`. A query overflows if its list then
// still lacks space for another tile and 32 more candidates.
template <class Config>
__device__ inline void compact_lists(const Operands &in, const CandidateLists &lists,
                                     Candidate *warp_lists, int32_t &length, bool wanted,
                                     int32_t needed, int32_t spare, Query &own) {
  wanted = wanted && length >= needed && own.limit > -INFINITY;
  for (unsigned left = __ballot_sync(full_mask, wanted); left != 0; left &= left - 1) {
    const int lane = __ffs(left) - 1;
    const auto shared = [&](auto value) { return __shfl_sync(full_mask, value, lane); };
    const Query query =
        compact(in, false, warp_lists + lane * lists.capacity, shared(length), needed, spare,
                Query{{shared(own.rounded.square), shared(own.rounded.residual)},
                      shared(own.radius),
                      shared(own.limit),
                      0});
    if (lane == lane_index()) {
      own = query;
      length = query.kept;
      if (query.kept > lists.capacity - Config::centres - warp_size)
        own.limit = -INFINITY;
    }
  }
  __syncwarp();
}

// How far a block has come.
struct Progress {
  int32_t round;   // `rounds` when it has finished
  int32_t planned; // the queries whose clusters are marked for this round
  int32_t segment; // the first that is still to scan
  int32_t scanned; // tiles, in all launches
};

constexpr int rounds = 2;

template <int Rows> struct SavedBlock {
  BlockState<Rows> state;
  Progress progress;
};

// What a block may do in each round of one launch, and where it keeps its state for the next
// launch.
template <int Rows> struct LaunchPlan {
  int32_t max_runs;
  int32_t max_tiles;
  SavedBlock<Rows> *saved; // null if one launch is certain to be enough
  int32_t *unfinished;
  bool resumes;
};

// The whole block copies its state between shared and global memory.
template <int Rows>
__device__ inline void copy_state(BlockState<Rows> &to, const BlockState<Rows> &from) {
  __syncthreads();
#pragma unroll 1
  for (size_t i = threadIdx.x; i < sizeof to / sizeof(uint32_t); i += Rows)
    reinterpret_cast<uint32_t *>(&to)[i] = reinterpret_cast<const uint32_t *>(&from)[i];
  __syncthreads();
}

// A thread owns one query. The block scans the tiles of samples that any of its queries needs, in
// two rounds (probe.cuh); filter/tile_config.cuh explains the tile's shape. Lists are compacted
// each time that the number of scanned tiles has doubled, so that all warps do it at the same time,
// and otherwise only when they are full.
template <class Config>
__device__ inline void topk_filter_block(const Operands &in, const KnnBatch &batch,
                                         const CandidateLists &lists,
                                         const LaunchPlan<Config::threads> &launch_plan) {
  __shared__ BlockState<Config::threads> block;
  const auto item = static_cast<int32_t>(thread_index());
  const int32_t row = batch.row(item);
  const int32_t needed = batch.needed();
  const bool has_radius = batch.knn.k == 0;
  Candidate *warp_lists = lists.candidates + int64_t{item - lane_index()} * lists.capacity;
  int32_t *warp_lengths = block.lengths + threadIdx.x - lane_index();
  int32_t &length = block.lengths[threadIdx.x];
  Query &own = block.queries[threadIdx.x];
  own = first_state(in, batch, item);
  length = 0;
  block.labels[threadIdx.x] = batch.knn.labels[row];
  for (int word = threadIdx.x; word < mark_words; word += Config::threads)
    block.marks[word] = 0;
  Progress at = {has_radius ? 1 : 0, 0, 0, 0};
  if (launch_plan.resumes) {
    const Progress saved = launch_plan.saved[blockIdx.x].progress;
    at = {uniform(saved.round), uniform(saved.planned), saved.segment, saved.scanned};
    if (at.round == rounds)
      return;
    copy_state(block, launch_plan.saved[blockIdx.x].state);
  }

  const auto n_tiles = static_cast<int32_t>(ck_ceil_div(in.k, Config::centres));
  MarkedTiles tiles = {0, n_tiles, block.marks, 0};
  while ((tiles.end - 1) >> tiles.shift >= 32 * mark_words)
    tiles.shift++;
#pragma unroll 1
  for (; at.round != rounds; at = {at.round + 1, 0, 0, at.scanned}) {
    block.outer_radii[threadIdx.x] =
        own.limit > -INFINITY ? sqrt(batch.knn.offsets[row]) + own.radius / batch.knn.scale : -1;
    at.planned = uniform(plan_round(batch, block, at.round == 0, at.planned, launch_plan.max_runs,
                                    tiles.shift + __ffs(Config::centres) - 1));
    if (at.planned < Config::threads)
      break;
    if (launch_plan.max_tiles < n_tiles)
      tiles.end = uniform(tiles.beyond(at.segment, max(1, launch_plan.max_tiles >> tiles.shift)));
    tiles.first = tiles.from(at.segment);
    Limits limits;
    limits.set(own.limit);

    const auto epilogue = [&](const Scores<Config> &scores, int32_t tile) {
      at.scanned++;
      const bool doubled = (at.scanned & (at.scanned - 1)) == 0;
      if (!__any_sync(full_mask, limits.test(scores) | doubled))
        return;
      if (has_radius) {
        append_pairs(scores, tile, limits, item, batch, lists.pairs);
        __syncwarp();
        return;
      }
      append_candidates(scores, tile, limits, warp_lists, warp_lengths, lists.capacity);
      __syncwarp();
      const bool wanted =
          length > lists.capacity - Config::centres || (doubled && 2 * length > 3 * own.kept);
      compact_lists<Config>(in, lists, warp_lists, length, wanted, needed, needed / 8, own);
      limits.set(own.limit);
    };
    mainloop<Config>(in, row, tiles, epilogue, at.round);
    if (tiles.end < n_tiles) {
      at = {at.round, Config::threads, tiles.end >> tiles.shift, at.scanned};
      break;
    }
    compact_lists<Config>(in, lists, warp_lists, length, length > own.kept, needed, 0, own);
  }

  if (launch_plan.saved != nullptr && threadIdx.x == 0)
    launch_plan.saved[blockIdx.x].progress = at;
  if (at.round != rounds) {
    copy_state(launch_plan.saved[blockIdx.x].state, block);
    if (threadIdx.x == 0)
      *launch_plan.unfinished = 1;
    return;
  }
  const bool has_list = item < batch.count() && !has_radius;
  const bool overflows = has_list && own.limit == -INFINITY;
  const int32_t place = warp_reserve(&batch.counts->overflowed, overflows);
  if (overflows)
    lists.overflow[place] = row;
  if (has_list)
    lists.lengths[item] = overflows ? -1 : length;
  if (threadIdx.x == 0)
    atomicAdd(&batch.counts->examined,
              int64_t{at.scanned} * Config::centres * min(Config::threads, batch.count() - item));
}

// topk_filter_block() says what a block and a thread own.
template <class Config>
__global__ void __launch_bounds__(Config::threads, Config::min_blocks)
    topk_filter_kernel(Operands in, KnnBatch batch, CandidateLists lists,
                       LaunchPlan<Config::threads> launch_plan) {
  grid_dependency_sync();
  if constexpr (Config::compiled)
    topk_filter_block<Config>(in, batch, lists, launch_plan);
  else
    __trap();
}

// The blocks of a multiprocessor share its cycles. Planning a run tests every cluster, with a
// square root for each; with few columns a whole warp may then test each cluster again.
template <class Config>
ck_status scan_samples(ck_scope *scope, const FilterInput &input, const KnnBatch &batch,
                       const CandidateLists &lists) {
  static_assert(sizeof(BlockState<Config::threads>) <= Config::threads * shared_bytes_per_row);
  Gpu &gpu = gpu_of(scope->backend);
  const int32_t columns = batch.samples.columns;
  const double cycles = 1.0 * gpu.launch_cycles / resident_blocks(gpu, input.variant);
  const double run_terms =
      (columns + 16.0) * batch.knn.clusters * (columns > max_query_test_columns ? 1 : warp_size);
  const int64_t n_tiles = ck_ceil_div(input.operands.k, Config::centres);
  const auto within = [](double count, int64_t most) {
    return static_cast<int32_t>(fmax(1, fmin(count, most)));
  };
  LaunchPlan<Config::threads> launch_plan = {};
  launch_plan.max_runs =
      within(cycles * double_rate(gpu) / pair_cost(gpu) / run_terms, Config::threads);
  launch_plan.max_tiles = within(cycles * filter_rate(gpu) / tile_terms<Config>(columns), n_tiles);

  const int64_t blocks = ck_ceil_div(batch.count(), Config::threads);
  const auto start = [&] {
    CK_TRY(launch_filter<Config>(gpu, input, topk_filter_kernel<Config>, blocks, batch, lists,
                                 launch_plan));
    launch_plan.resumes = true;
    return CK_OK;
  };
  if (launch_plan.max_runs == Config::threads && launch_plan.max_tiles == n_tiles)
    return start();
  launch_plan.saved = CK_ALLOC(scope, SavedBlock<Config::threads>, blocks);
  launch_plan.unfinished = CK_ALLOC(scope, int32_t, 1);
  CK_TRY(ck_scope_check(scope));
  return until_finished(gpu, launch_plan.unfinished, start);
}

} // namespace

ck_status topk_filter(ck_scope *scope, const FilterInput &input, const KnnBatch &batch,
                      const CandidateLists &lists) {
  return with_config(gpu_of(scope->backend), input.variant, [&](auto config) {
    return scan_samples<decltype(config)>(scope, input, batch, lists);
  });
}

} // namespace ck
