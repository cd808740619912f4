// Finds neighbours by reference distances alone, with a heap for each query. It skips clusters by
// the triangle inequality, but does not use the filter.
#include "cuda/knn/brute_force.cuh"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/knn/batch.cuh"

#include <atomic>

namespace ck {
namespace {

// A lane compares its query with this many rows at once, which saves reads of the query. All lanes
// of a warp read the same rows, so those reads are broadcast.
constexpr int group = 16;
constexpr int block_threads = 64;

// For tests, the queries that have been searched for here.
std::atomic<int64_t> total_queries;

// How far a warp has come: the clusters that it has probed, and its position in the next, or 0 if
// it has not begun that one.
struct Progress {
  int64_t position;
  int32_t probed;
};

// What the kernels keep between launches. The time for a heap depends on the order in which samples
// arrive and on the latency of memory, so they stop by the clock, after `cycles`.
struct Heaps {
  ck_pair *pairs; // k for each query and split
  int32_t splits;
  Progress *progress; // for each warp of the search
  int64_t *merged;    // for each query, the steps that merge_heaps_kernel has done
  int32_t *unfinished;
  int64_t cycles;
};

// The reference distances from a lane's row to the rows of `others` that `row_of` gives.
template <bool Narrow, bool Dot, class RowOf>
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
    for (int i = 0; i < group; i++)
      sums[i] += ck_term(Dot, cell, read<Narrow>(others, other_rows[i], j));
  }
}

template <bool Narrow, bool Dot> struct QueryHeap {
  const KnnBatch &batch;
  int32_t row; // -1 for a lane without a query
  ck_pair *heap;
  ck_pair last;  // the top of the heap: the k-th nearest so far
  double radius; // its distance, unsquared

  // Pushes the samples that are near enough on the heap, from every `step`th group of the positions
  // from `first` to before `end`. Returns 0, or the position to resume at if the deadline passed.
  __device__ int64_t scan_range(int64_t first, int64_t end, int64_t step,
                                const Deadline &deadline) {
    for (; first < end; first += step * group) {
      const auto sample = [&](int i) {
        return ck_centre_at(batch.order, static_cast<int32_t>(ck_min(first + i, end - 1)));
      };
      double sums[group];
      group_distances<Narrow, Dot>(batch.queries, max(row, 0), batch.samples, sample, sums);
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
        if (ck_precedes(pair, last) && !ck_is_own_sample(&batch.knn, row, pair.id)) {
          ck_heap_replace(heap, batch.knn.k, pair);
          last = heap[0];
        }
      }
      __syncwarp();
      if (__any_sync(full_mask, deadline.has_passed()))
        return first + step * group;
    }
    radius = sqrt(last.distance);
    return 0;
  }
};

// A thread owns one pair at a time.
__global__ void clear_heaps_kernel(ck_pair *pairs, int64_t count) {
  for (int64_t i = thread_index(); i < count; i += thread_count())
    pairs[i] = ck_no_pair();
}

// A thread owns one query, and a warp skips the clusters that none of its 32 queries needs. If the
// queries are too few to fill the device, `splits` warps take the same queries and share each
// cluster's samples, each with heaps of its own. Without clusters, all samples count as one.
template <bool Narrow, bool Dot>
__global__ void __launch_bounds__(block_threads, 6)
    brute_force_kernel(const __grid_constant__ KnnBatch batch, Heaps heaps) {
  const ck_knn_args &knn = batch.knn;
  const Deadline deadline(heaps.cycles);
  const int32_t splits = heaps.splits;
  const int64_t warp = thread_index() / warp_size;
  const int64_t first_item = warp / splits * warp_size;
  const int64_t split = warp % splits;
  if (first_item >= batch.count())
    return;
  const int64_t item = first_item + lane_index();
  const int32_t row = batch.row(item);
  ck_pair *heap = heaps.pairs + (item * splits + split) * knn.k;
  const ck_pair last = item < batch.count() ? heap[0] : ck_no_pair();
  QueryHeap<Narrow, Dot> query = {batch, item < batch.count() ? row : -1, heap, last,
                                  sqrt(last.distance)};

  const int32_t own_cluster = knn.clusters > 0 ? knn.labels[batch.row(first_item)] : 0;
  Progress at = heaps.progress[warp];
  int64_t examined = 0;
  if (knn.clusters == 0 && at.probed == 0) {
    examined = at.position == 0 ? batch.positions : 0;
    at.position = query.scan_range(at.position == 0 ? split * group : at.position, batch.positions,
                                   splits, deadline);
    at.probed = at.position == 0;
  }
  for (bool stops = false; !stops && at.probed < knn.clusters;) {
    const int32_t n = at.probed;
    const auto cluster = [&](int i) {
      return ck_nth_probe(&knn, own_cluster, min(n + i, knn.clusters - 1));
    };
    double to_centres[group];
    group_distances<Narrow, false>(batch.queries, row, centres_of(batch), cluster, to_centres);
#pragma unroll 1
    for (int i = 0; i < group && n + i < knn.clusters; i++, at.probed++) {
      const int32_t c = cluster(i);
      if (at.position == 0) {
        if (__all_sync(full_mask, query.row < 0 ||
                                      ck_beyond(to_centres[i], query.radius + ck_radius(&knn, c))))
          continue;
        at.position = knn.starts[c] + (split + c) % splits * group;
        examined += knn.starts[c + 1] - knn.starts[c];
      }
      at.position = query.scan_range(at.position, knn.starts[c + 1], splits, deadline);
      if (at.position != 0)
        break;
    }
    stops = at.position != 0 || __any_sync(full_mask, deadline.has_passed());
  }
  __syncwarp();
  if (lane_index() != 0)
    return;
  heaps.progress[warp] = at;
  if (at.probed < max(knn.clusters, 1))
    *heaps.unfinished = 1;
  if (split == 0)
    atomicAdd(&batch.counts->examined, examined * ck_min(warp_size, batch.count() - first_item));
}

// A thread owns one query. It merges the heaps of the other splits into the first, and then empties
// that into the result, farthest neighbour first. Each step handles one pair.
__global__ void merge_heaps_kernel(KnnBatch batch, Heaps heaps) {
  const Deadline deadline(heaps.cycles);
  const int64_t item = thread_index();
  if (item >= batch.count())
    return;
  const int64_t k = batch.knn.k;
  const int64_t steps = heaps.splits * k;
  const int32_t row = batch.row(item);
  ck_pair *heap = heaps.pairs + item * steps;
  int64_t step = heaps.merged[item];
  for (bool stops = false; !stops && step < steps; step++, stops = deadline.has_passed()) {
    const int64_t rank = steps - 1 - step;
    if (rank < k) {
      ck_write_neighbour(&batch.knn, row, rank, heap[0]);
      ck_heap_replace(heap, rank, heap[rank]);
    } else if (ck_precedes(heap[k + step], heap[0])) {
      ck_heap_replace(heap, k, heap[k + step]);
    }
  }
  heaps.merged[item] = step;
  if (step < steps)
    *heaps.unfinished = 1;
}

} // namespace

// One thread merges all of a query's heaps, which limits the number of splits. A batch has at most
// 16 warps for each multiprocessor, so its blocks run at once or in two waves, and a quarter of a
// launch's cycles for each leaves a margin.
ck_status brute_force(ck_scope *scope, const KnnBatch &batch) {
  ck_backend *backend = scope->backend;
  Gpu &gpu = gpu_of(backend);
  const int64_t query_warps = ck_ceil_div(batch.count(), warp_size);
  const int64_t useful = ck_min(16 * gpu.multiprocessors() / query_warps, batch.positions / 1024);
  const int64_t k = batch.knn.k;
  const int64_t splits =
      ck_max(1, ck_min(ck_min(useful, 4096 / k), max_batch_pairs / k / batch.count()));
  const int64_t warps = query_warps * splits;
  const int64_t pairs = batch.count() * splits * k;
  Heaps heaps = {};
  heaps.pairs = CK_ALLOC(scope, ck_pair, pairs);
  heaps.splits = static_cast<int32_t>(splits);
  heaps.progress = CK_ALLOC(scope, Progress, warps);
  heaps.merged = CK_ALLOC(scope, int64_t, batch.count());
  heaps.unfinished = CK_ALLOC(scope, int32_t, 1);
  heaps.cycles = gpu.launch_cycles / 4;
  CK_TRY(ck_scope_check(scope));
  total_queries += batch.count();
  CK_TRY(fill(backend, heaps.progress, 0, CK_BYTES(heaps.progress, warps)));
  CK_TRY(fill(backend, heaps.merged, 0, CK_BYTES(heaps.merged, batch.count())));
  CK_TRY(launch(gpu, clear_heaps_kernel, grid_for(gpu, pairs), heaps.pairs, pairs));
  const bool dot = batch.knn.dot;
  const auto kernel =
      ck_is_narrow(&batch.samples)
          ? (dot ? brute_force_kernel<true, true> : brute_force_kernel<true, false>)
          : (dot ? brute_force_kernel<false, true> : brute_force_kernel<false, false>);
  CK_TRY(until_finished(gpu, heaps.unfinished, [&] {
    return launch(gpu, kernel, Grid{ck_ceil_div(warps * warp_size, block_threads), block_threads},
                  batch, heaps);
  }));
  return until_finished(gpu, heaps.unfinished, [&] {
    return launch(gpu, merge_heaps_kernel, Grid{query_warps, warp_size}, batch, heaps);
  });
}

int64_t count_brute_force_queries() {
  return total_queries;
}

} // namespace ck
