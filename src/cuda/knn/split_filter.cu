// The filter for queries that cannot fill the GPU by themselves, or that have no clusters to skip.
// Many blocks take the same queries and split the samples, so a query's limit stays fixed during a
// launch, and all blocks append to its one list.
//
// The search for the k nearest therefore goes in rounds. The first scans a few evenly spaced tiles,
// and each later one the tiles of a finer spacing that have not been scanned yet. Between rounds
// the lists are compacted, which lowers the limits. A round then adds about (growth - 1) k
// candidates.
#include "cuda/knn/split_filter.cuh"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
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

namespace ck {
namespace {

// A round has the tiles whose numbers are multiples of `spacing`, but not of `earlier`, the spacing
// of the round before. Both are powers of two, and `earlier` is 0 in the first round.
struct Round {
  int32_t spacing;
  int32_t earlier;
  Query *queries; // their state after the round before
};

__device__ inline Query state_before(const Operands &in, const KnnBatch &batch, Round round,
                                     int32_t item) {
  return round.earlier == 0 || item >= batch.count() ? first_state(in, batch, item)
                                                     : round.queries[item];
}

// One split's tiles of a round. `step` is an odd multiple of the spacing, so no two consecutive
// ones belong to an earlier round.
struct SpacedTiles {
  int32_t first;
  int32_t end;
  int32_t step;
  int32_t earlier;

  __device__ int32_t from(int32_t tile) const {
    return earlier != 0 && (tile & (earlier - 1)) == 0 ? tile + step : tile;
  }
  __device__ int32_t after(int32_t tile) const {
    return from(tile + step);
  }
};

// A thread owns one query, and a block one split of the tiles from `all.first` to before `all.end`.
// filter/tile_config.cuh explains the tile's shape. Neighbouring blocks have the same split, so
// they find its tiles in the L2 cache.
template <class Config>
__device__ inline void split_filter_block(const Operands &in, const KnnBatch &batch,
                                          const CandidateLists &lists, Round round, TileRange all,
                                          int32_t splits) {
  const int32_t query_blocks = gridDim.x / splits;
  const int32_t split = blockIdx.x / query_blocks;
  const int32_t item = blockIdx.x % query_blocks * Config::threads + threadIdx.x;
  const int32_t row = batch.row(item);
  const float limit = state_before(in, batch, round, item).limit;
  if (!uniform(__syncthreads_or(limit > -INFINITY)))
    return;
  Limits limits;
  limits.set(limit);
  SpacedTiles tiles = {0, all.end, splits * round.spacing, round.earlier};
  tiles.first = tiles.from(all.first + split * round.spacing);
  const int32_t warp_item = item - lane_index();
  mainloop<Config>(in, row, tiles, [&](const Scores<Config> &scores, int32_t tile) {
    if (!__any_sync(full_mask, limits.test(scores)))
      return;
    if (batch.knn.k == 0)
      append_pairs(scores, tile, limits, item, batch, lists.pairs);
    else
      append_candidates(scores, tile, limits,
                        lists.candidates + int64_t{warp_item} * lists.capacity,
                        lists.lengths + warp_item, lists.capacity);
    __syncwarp();
  });
}

// split_filter_block() says what a block and a thread own.
template <class Config>
__global__ void __launch_bounds__(Config::threads, Config::min_blocks)
    split_filter_kernel(Operands in, KnnBatch batch, CandidateLists lists, Round round,
                        TileRange all, int32_t splits) {
  grid_dependency_sync();
  if constexpr (Config::compiled)
    split_filter_block<Config>(in, batch, lists, round, all, splits);
  else
    __trap();
}

// A warp owns one query, and compacts its list after a round. After the last, it lists the query if
// that has overflowed.
__global__ void compact_kernel(Operands in, KnnBatch batch, CandidateLists lists, Round round,
                               int32_t most_kept) {
  grid_dependency_sync();
  const auto item = static_cast<int32_t>(thread_index() / warp_size);
  if (item >= batch.count())
    return;
  const bool is_last = round.spacing == 1;
  const int32_t needed = batch.needed();
  Query query = state_before(in, batch, round, item);
  int32_t length = lists.lengths[item];
  if (length > lists.capacity) {
    query.limit = -INFINITY;
  } else if (query.limit > -INFINITY && length >= needed && length > query.kept) {
    query = compact(in, batch.knn.dot, lists.candidates + int64_t{item} * lists.capacity, length,
                    needed, is_last ? 0 : needed / 8, query);
    length = query.kept;
  }
  __syncwarp();
  if (lane_index() != 0)
    return;
  const bool overflows = is_last && (query.limit == -INFINITY || length > most_kept);
  round.queries[item] = query;
  lists.lengths[item] = overflows ? -1 : length;
  if (overflows)
    lists.overflow[atomicAdd(&batch.counts->overflowed, 1)] = batch.row(item);
}

// There are as many splits as fill the GPU once. If that leaves each many tiles, there are up to
// eight times as many, so that the last wave of blocks is a small share of the work.
template <class Config>
ck_status scan_round(Gpu &gpu, const FilterInput &input, const KnnBatch &batch,
                     const CandidateLists &lists, Round round) {
  const int64_t n_tiles = ck_ceil_div(batch.positions, Config::centres);
  const int64_t query_blocks = ck_ceil_div(batch.count(), Config::threads);
  const int64_t resident = resident_blocks(gpu, input.variant) * gpu.multiprocessors();
  const double cycles = tile_terms<Config>(batch.samples.columns) * query_blocks / filter_rate(gpu);
  return for_each_launch(gpu, ck_ceil_div(n_tiles, round.spacing), cycles, 1, [&](ck_span spaced) {
    const int64_t wanted =
        ck_max(resident / query_blocks, ck_min(8 * resident / query_blocks, spaced.count / 128));
    const auto splits = static_cast<int32_t>((ck_clamp(wanted, 1, spaced.count) - 1) | 1);
    const TileRange all = {
        static_cast<int32_t>(spaced.first * round.spacing),
        static_cast<int32_t>(ck_min((spaced.first + spaced.count) * round.spacing, n_tiles))};
    return launch_filter<Config>(gpu, input, split_filter_kernel<Config>, query_blocks * splits,
                                 batch, lists, round, all, splits);
  });
}

ck_status scan(Gpu &gpu, const FilterInput &input, const KnnBatch &batch,
               const CandidateLists &lists, Round round) {
  return with_config(gpu, input.variant, [&](auto config) {
    return scan_round<decltype(config)>(gpu, input, batch, lists, round);
  });
}

// Every sample of the first round becomes a candidate, so they must fit the list.
int32_t first_spacing(const FilterInput &input, const KnnBatch &batch, int32_t capacity) {
  const int32_t width = input.operands.tile_centres;
  const int64_t most = ck_min(capacity, ck_max(512, 4 * int64_t{batch.needed()})) / width;
  int32_t spacing = 1;
  while (ck_ceil_div(batch.positions, int64_t{width} * spacing) > most)
    spacing *= 2;
  return spacing;
}

} // namespace

ck_status split_filter_nearest(ck_scope *scope, const FilterInput &input, const KnnBatch &batch,
                               const CandidateLists &lists, int32_t most_kept, int32_t growth) {
  Gpu &gpu = gpu_of(scope->backend);
  Round round = {first_spacing(input, batch, lists.capacity), 0,
                 CK_ALLOC(scope, Query, batch.count())};
  CK_TRY(ck_scope_check(scope));
  while (round.earlier != 1) {
    CK_TRY(scan(gpu, input, batch, lists, round));
    CK_TRY(launch_dependent(gpu, compact_kernel, Grid{ck_ceil_div(batch.count(), 4), 4 * warp_size},
                            input.operands, batch, lists, round, most_kept));
    round.earlier = round.spacing;
    round.spacing = max(1, round.spacing / growth);
  }
  return CK_OK;
}

ck_status split_filter_within(ck_backend *backend, const FilterInput &input, const KnnBatch &batch,
                              const CandidateLists &lists) {
  return scan(gpu_of(backend), input, batch, lists, Round{1, 0, nullptr});
}

} // namespace ck
