// Runs the stages of a search for neighbours (knn.cuh), and ranks the filter's candidates.
#include "cuda/knn/knn.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "cuda/common/exact_distance.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/knn/batch.cuh"
#include "cuda/knn/brute_force.cuh"
#include "cuda/knn/topk_filter.cuh"

namespace ck {
namespace {

// Ranking takes time quadratic in a list's length, so a larger k goes to the brute-force kernel.
// Ranking compares integers, so it pays for longer lists where double precision is slow.
int32_t max_filtered_k(const Gpu &gpu) {
  return static_cast<int32_t>(1024 * sqrt(ck_clamp(gpu.double_slowdown / 2, 1, 16)));
}

// A list holds k candidates, as many again that arrive between compactions, near-ties, and one
// tile.
int32_t list_capacity(int32_t k) {
  return 3 * k + 384;
}

// As ck_precedes(). Distances are not negative, so they order as their bits do.
__device__ inline bool precedes_by_bits(ck_pair a, ck_pair b) {
  const uint64_t first = ck_bits(a.distance);
  const uint64_t second = ck_bits(b.distance);
  return first < second || (first == second && a.id < b.id);
}

// A warp owns one query at a time, so that the query is read once for 32 candidates. A candidate's
// rank is the number of those that precede it.
__global__ void __launch_bounds__(pair_threads, 4)
    rank_kernel(KnnBatch batch, ck_span queries, CandidateLists lists, ck_pair *all_pairs) {
  const int64_t warp = thread_index() / warp_size;
  ck_pair *pairs = all_pairs + warp * lists.capacity;
  for (int64_t item = queries.first + warp; item < queries.first + queries.count;
       item += thread_count() / warp_size) {
    const Candidate *list = lists.candidates + item * lists.capacity;
    const int32_t length = lists.lengths[item];
    const int32_t row = batch.rows[item];
    for (int32_t i = lane_index(); i - lane_index() < length; i += warp_size) {
      const int32_t sample = i < length ? batch.order[list[i].position] : row;
      const double distance = warp_distances<true>(batch.matrix, batch.matrix, row, sample);
      if (i < length)
        pairs[i] = sample == row ? ck_no_pair() : ck_pair{0, sample, distance};
    }
    __syncwarp();
    for (int32_t i = lane_index(); i < length; i += warp_size) {
      const ck_pair pair = pairs[i];
      int32_t rank = 0;
#pragma unroll 4
      for (int32_t other = 0; other < length; other++)
        rank += precedes_by_bits(pairs[other], pair);
      if (rank < batch.knn.k)
        ck_write_neighbour(&batch.knn, row, rank, pair);
    }
    __syncwarp();
  }
}

// On return, `batch` has only the queries that overflowed, whose rows are then in `overflow`.
ck_status filter_and_rank(ck_scope *scope, const FilterInput &input, int32_t *overflow,
                          KnnBatch *batch) {
  ck_backend *backend = scope->backend;
  Gpu &gpu = gpu_of(backend);
  const Grid grid = {ck_min(ck_ceil_div(batch->count, pair_warps), 4 * gpu.multiprocessors()),
                     pair_threads};
  const int64_t warps = grid.blocks * pair_warps;
  CandidateLists lists = {};
  lists.capacity = list_capacity(batch->knn.k);
  lists.candidates = CK_ALLOC(scope, Candidate, int64_t{batch->count} * lists.capacity);
  lists.lengths = CK_ALLOC(scope, int32_t, batch->count);
  lists.overflow = overflow;
  lists.n_overflow = CK_ALLOC(scope, int32_t, 1);
  ck_pair *pairs = CK_ALLOC(scope, ck_pair, warps * lists.capacity);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(fill(backend, lists.n_overflow, 0, sizeof(int32_t)));
  CK_TRY(topk_filter(scope, input, *batch, lists));
  // The time for a full list. A multiprocessor compares about eight pairs in a cycle.
  const double cycles =
      lists.capacity *
      (batch->matrix.columns * pair_cost(gpu) / double_rate(gpu) + lists.capacity / 8.0);
  CK_TRY(for_each_launch(gpu, batch->count, cycles, warps, [&](ck_span queries) {
    return launch(gpu, rank_kernel, grid, *batch, queries, lists, pairs);
  }));
  batch->rows = overflow;
  return download(backend, &batch->count, lists.n_overflow, sizeof(int32_t));
}

// The lists of candidates are freed before the heaps of brute_force() are allocated.
ck_status find(ck_scope *scope, const FilterInput &input, KnnBatch batch) {
  if (batch.knn.k <= max_filtered_k(gpu_of(scope->backend))) {
    int32_t *overflow = CK_ALLOC(scope, int32_t, batch.count);
    CK_TRY(ck_scope_check(scope));
    ck_scope lists = ck_scope_open(scope->backend);
    CK_TRY(ck_scope_close(&lists, filter_and_rank(&lists, input, overflow, &batch)));
  }
  return batch.count == 0 ? CK_OK : brute_force(scope, batch, input.operands.k);
}

} // namespace

// A batch is one wave of the topk_filter kernel, so that the lists of candidates take the same
// memory however many queries there are. With a large k it is smaller, to save memory.
int64_t block_queries(const ck_backend *backend, const ck_prepared_centres *samples, int32_t k) {
  const int64_t wave = wave_rows(gpu_of(backend), centres_of(samples).variant);
  return ck_clamp(max_batch_pairs / k, warp_size, wave);
}

ck_status knn(ck_backend *backend, const ck_prepared_rows *queries,
              const ck_prepared_centres *samples, ck_span span, ck_knn_args args) {
  const FilterInput input = filter_input(queries, samples);
  const KnnBatch batch = {args, input.matrix, input.operands.order, span.list + span.first,
                          static_cast<int32_t>(span.count)};
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, find(&scope, input, batch));
}

} // namespace ck
