// Finds neighbours by reference distances alone, with a heap for each query. It skips clusters by
// the triangle inequality, but does not use the filter.
#include "cuda/knn/brute_force.cuh"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/knn/batch.cuh"

namespace ck {
namespace {

// A lane compares its query with this many rows at once, which saves reads of the query. All lanes
// of a warp read the same rows, so those reads are broadcast.
constexpr int group = 16;
constexpr int block_threads = 64;

// The heaps of one launch hold at most this many pairs, unless one warp's need more.
constexpr int64_t max_heap_pairs = 1 << 26;

// The reference distances from a lane's row to the rows of `others` that `row_of` gives.
template <bool Narrow, class RowOf>
__device__ inline void group_distances(const ck_matrix &matrix, int32_t row,
                                       const ck_matrix &others, RowOf row_of,
                                       double (&sums)[group]) {
  int32_t other_rows[group];
#pragma unroll
  for (int i = 0; i < group; i++) {
    other_rows[i] = row_of(i);
    sums[i] = 0;
  }
  for (int64_t j = 0; j < matrix.columns; j++) {
    const double cell = read<Narrow>(matrix, row, j);
#pragma unroll
    for (int i = 0; i < group; i++) {
      const double gap = cell - read<Narrow>(others, other_rows[i], j);
      sums[i] += gap * gap;
    }
  }
}

template <bool Narrow> struct QueryHeap {
  const KnnBatch &batch;
  int32_t row; // -1 for a lane without a query
  ck_pair *heap;
  ck_pair last;  // the top of the heap: the k-th nearest so far
  double radius; // its distance, unsquared

  // Pushes the samples that are near enough on the heap, from every `step`th group of the positions
  // from `first` to before `end`.
  __device__ void scan_range(int64_t first, int64_t end, int64_t step) {
    for (; first < end; first += step * group) {
      const auto sample = [&](int i) { return batch.order[ck_min(first + i, end - 1)]; };
      if (__all_sync(full_mask, row < 0 || ck_is_final(last, sample(0))))
        break;
      double sums[group];
      group_distances<Narrow>(batch.matrix, max(row, 0), batch.matrix, sample, sums);
      uint32_t near = 0;
#pragma unroll
      for (int i = 0; i < group; i++)
        near |= row >= 0 && first + i < end && sums[i] <= last.distance ? 1U << i : 0;
      for (; near != 0; near &= near - 1) {
        const int chosen = __ffs(near) - 1;
        ck_pair pair = {0, sample(chosen), 0};
#pragma unroll
        for (int i = 0; i < group; i++)
          pair.distance = i == chosen ? sums[i] : pair.distance;
        if (ck_precedes(pair, last) && pair.id != row) {
          ck_heap_replace(heap, batch.knn.k, pair);
          last = heap[0];
        }
      }
      __syncwarp();
    }
    radius = sqrt(last.distance);
  }
};

// A thread owns one query, and a warp skips the clusters that none of its 32 queries needs. If the
// queries are too few to fill the device, `splits` warps take the same queries and share each
// cluster's samples, each with heaps of its own.
template <bool Narrow>
__global__ void __launch_bounds__(block_threads)
    brute_force_kernel(const __grid_constant__ KnnBatch batch, int32_t splits, ck_pair *heaps) {
  const ck_knn_args &knn = batch.knn;
  const int64_t warp = thread_index() / warp_size;
  const int64_t first_item = warp / splits * warp_size;
  const int64_t split = warp % splits;
  if (first_item >= batch.count)
    return;
  const int64_t item = first_item + lane_index();
  const int32_t row = batch.rows[ck_min(item, batch.count - 1)];
  QueryHeap<Narrow> query = {batch, item < batch.count ? row : -1,
                             heaps + (item * splits + split) * knn.k, ck_no_pair(), INFINITY};
  for (int32_t i = 0; query.row >= 0 && i < knn.k; i++)
    query.heap[i] = ck_no_pair();

  const int32_t own_cluster = knn.labels[batch.rows[first_item]];
  int64_t examined = 0;
  for (int32_t n = 0; n < knn.clusters; n += group) {
    const auto cluster = [&](int i) {
      return ck_nth_probe(&knn, own_cluster, min(n + i, knn.clusters - 1));
    };
    double to_centres[group];
    group_distances<Narrow>(batch.matrix, row, centres_of(batch), cluster, to_centres);
#pragma unroll 1
    for (int i = 0; i < group && n + i < knn.clusters; i++) {
      const int32_t c = cluster(i);
      if (__all_sync(full_mask,
                     query.row < 0 || ck_beyond(to_centres[i], query.radius + ck_radius(&knn, c))))
        continue;
      query.scan_range(knn.starts[c] + (split + c) % splits * group, knn.starts[c + 1], splits);
      examined += knn.starts[c + 1] - knn.starts[c];
    }
  }
  if (lane_index() == 0 && split == 0)
    atomicAdd(as_atomic(knn.examined), examined * ck_min(warp_size, batch.count - first_item));
}

// A thread owns one query. It merges the heaps of the other splits into the first, and writes the
// result.
__global__ void merge_heaps_kernel(KnnBatch batch, int32_t splits, ck_pair *heaps) {
  const int64_t k = batch.knn.k;
  for (int64_t item = thread_index(); item < batch.count; item += thread_count()) {
    ck_pair *heap = heaps + item * splits * k;
    for (int64_t i = k; i < splits * k; i++)
      if (ck_precedes(heap[i], heap[0]))
        ck_heap_replace(heap, k, heap[i]);
    ck_write_heap(&batch.knn, batch.rows[item], heap);
  }
}

} // namespace

// Each launch is short enough, even if no cluster is skipped, that polling between launches notices
// an interrupt in time. One thread merges all of a query's heaps, which limits the number of
// splits.
ck_status brute_force(ck_scope *scope, const KnnBatch &batch, int32_t samples) {
  Gpu &gpu = gpu_of(scope->backend);
  const int64_t k = batch.knn.k;
  const double max_queries = work_budget(gpu) / 6 / samples / batch.matrix.columns;
  const int64_t step =
      ck_min(batch.count,
             ck_max(warp_size, ck_min(max_heap_pairs / k, static_cast<int64_t>(max_queries))));
  const int64_t warps = ck_ceil_div(step, warp_size);
  const int64_t useful = ck_min(16 * gpu.multiprocessors() / warps, samples / 1024);
  const auto splits =
      static_cast<int32_t>(ck_max(1, ck_min(ck_min(useful, 4096 / k), max_heap_pairs / k / step)));
  ck_pair *heaps = CK_ALLOC(scope, ck_pair, (step * splits) * k);
  CK_TRY(ck_scope_check(scope));
  for (int64_t done = 0; done < batch.count; done += step) {
    KnnBatch launched = batch;
    launched.rows += done;
    launched.count = static_cast<int32_t>(ck_min(step, batch.count - done));
    const Grid grid = {ck_ceil_div(warps * splits * warp_size, block_threads), block_threads};
    CK_TRY(launch(
        gpu, ck_is_narrow(&batch.matrix) ? brute_force_kernel<true> : brute_force_kernel<false>,
        grid, launched, splits, heaps));
    CK_TRY(launch(gpu, merge_heaps_kernel, grid_for(gpu, launched.count, warp_size), launched,
                  splits, heaps));
    CK_TRY(wait(gpu));
    CK_TRY(ck_poll_hooks(gpu.base.hooks, gpu.base.error));
  }
  return CK_OK;
}

} // namespace ck
