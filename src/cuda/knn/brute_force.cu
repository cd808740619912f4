// Finds neighbours in double alone, with a heap for each query.
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "cuda/knn/knn.cuh"

namespace ck {
namespace {

// A lane meets this many vectors at once, which all lanes read together, for each read of its row.
constexpr int group = 16;
constexpr int scan_threads = 64;

// The heaps of one launch hold at most this many pairs, unless one warp's need more.
constexpr int64_t most_pairs = 1 << 26;

// The reference distances from a lane's row to the rows of `others` that `name` gives.
template <bool Narrow, class Name>
__device__ inline void measure_group(const ck_matrix &matrix, int32_t row, const ck_matrix &others,
                                     Name name, double (&sums)[group]) {
  int32_t names[group];
#pragma unroll
  for (int i = 0; i < group; i++) {
    names[i] = name(i);
    sums[i] = 0;
  }
  for (int64_t j = 0; j < matrix.columns; j++) {
    const double cell = read<Narrow>(matrix, row, j);
#pragma unroll
    for (int i = 0; i < group; i++) {
      const double gap = cell - read<Narrow>(others, names[i], j);
      sums[i] += gap * gap;
    }
  }
}

template <bool Narrow> struct Scanner {
  const Hunt &hunt;
  int32_t row; // -1 for a lane without a query
  ck_pair *heap;
  ck_pair last;
  double reach;

  // Meets every `step`th group of samples from `first` on.
  __device__ void visit(int64_t first, int64_t end, int64_t step) {
    for (; first < end; first += step * group) {
      const auto sample = [&](int i) { return hunt.order[ck_min(first + i, end - 1)]; };
      if (__all_sync(all_lanes, row < 0 || ck_is_final(last, sample(0))))
        break;
      double sums[group];
      measure_group<Narrow>(hunt.matrix, max(row, 0), hunt.matrix, sample, sums);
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
          ck_heap_replace(heap, hunt.knn.k, pair);
          last = heap[0];
        }
      }
      __syncwarp();
    }
    reach = sqrt(last.distance);
  }
};

// A warp owns 32 queries, and skips the clusters that none of them reaches. When queries are too
// few to fill the card, `parts` warps share each cluster's samples, each with heaps of its own.
template <bool Narrow>
__global__ void __launch_bounds__(scan_threads)
    scan_kernel(const __grid_constant__ Hunt hunt, int32_t parts, ck_pair *heaps) {
  const ck_knn_args &knn = hunt.knn;
  const int64_t warp = thread_index() / warp_size;
  const int64_t first_item = warp / parts * warp_size;
  const int64_t part = warp % parts;
  if (first_item >= hunt.count)
    return;
  const int64_t item = first_item + lane_index();
  const int32_t row = hunt.rows[ck_min(item, hunt.count - 1)];
  Scanner<Narrow> scanner = {hunt, item < hunt.count ? row : -1,

                             heaps + (item * parts + part) * knn.k, ck_no_pair(), INFINITY};
  for (int32_t i = 0; scanner.row >= 0 && i < knn.k; i++)
    scanner.heap[i] = ck_no_pair();

  const int32_t home = knn.labels[hunt.rows[first_item]];
  int64_t examined = 0;
  for (int32_t n = 0; n < knn.clusters; n += group) {
    const auto cluster = [&](int i) {
      return ck_nth_probe(&knn, home, min(n + i, knn.clusters - 1));
    };
    double apart[group];
    measure_group<Narrow>(hunt.matrix, row, centres_of(hunt), cluster, apart);
#pragma unroll 1
    for (int i = 0; i < group && n + i < knn.clusters; i++) {
      const int32_t c = cluster(i);
      if (__all_sync(all_lanes,
                     scanner.row < 0 || ck_beyond(apart[i], scanner.reach + ck_radius(&knn, c))))
        continue;
      scanner.visit(knn.starts[c] + (part + c) % parts * group, knn.starts[c + 1], parts);
      examined += knn.starts[c + 1] - knn.starts[c];
    }
  }
  if (lane_index() == 0 && part == 0)
    atomicAdd(as_atomic(knn.examined), examined * ck_min(warp_size, hunt.count - first_item));
}

// A thread owns a query, and pours its other parts' heaps into the first.
__global__ void pour_kernel(Hunt hunt, int32_t parts, ck_pair *heaps) {
  const int64_t k = hunt.knn.k;
  for (int64_t item = thread_index(); item < hunt.count; item += thread_count()) {
    ck_pair *heap = heaps + item * parts * k;
    for (int64_t i = k; i < parts * k; i++)
      if (ck_precedes(heap[i], heap[0]))
        ck_heap_replace(heap, k, heap[i]);
    ck_write_heap(&hunt.knn, hunt.rows[item], heap);
  }
}

} // namespace

// A launch is short enough to poll between even if nothing is pruned. One thread pours all of a
// query's heaps, which limits their number.
ck_status scan(ck_scope *scope, const Hunt &hunt, int32_t samples) {
  Gpu &gpu = gpu_of(scope->backend);
  const int64_t k = hunt.knn.k;
  const double timely = double_work(gpu) / 6 / samples / hunt.matrix.columns;
  const int64_t step =
      ck_min(hunt.count, ck_max(warp_size, ck_min(most_pairs / k, static_cast<int64_t>(timely))));
  const int64_t warps = ck_ceil_div(step, warp_size);
  const int64_t useful = ck_min(16 * gpu.multiprocessors() / warps, samples / 1024);
  const auto parts =
      static_cast<int32_t>(ck_max(1, ck_min(ck_min(useful, 4096 / k), most_pairs / k / step)));
  ck_pair *heaps = CK_ALLOC(scope, ck_pair, (step * parts) * k);
  CK_TRY(ck_scope_check(scope));
  for (int64_t done = 0; done < hunt.count; done += step) {
    Hunt some = hunt;
    some.rows += done;
    some.count = static_cast<int32_t>(ck_min(step, hunt.count - done));
    const Grid grid = {ck_ceil_div(warps * parts * warp_size, scan_threads), scan_threads};
    CK_TRY(launch(gpu, ck_is_narrow(&hunt.matrix) ? scan_kernel<true> : scan_kernel<false>, grid,
                  some, parts, heaps));
    CK_TRY(launch(gpu, pour_kernel, grid_for(gpu, some.count, warp_size), some, parts, heaps));
    CK_TRY(wait(gpu));
    CK_TRY(ck_poll_hooks(gpu.base.hooks, gpu.base.error));
  }
  return CK_OK;
}

} // namespace ck
