// Computes the reference distances of the filter's candidates, and keeps the k nearest of each
// query, or those within the radius.
#include "cuda/knn/rank.cuh"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cuda/common/counting_sort.cuh"
#include "cuda/common/exact_distance.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/knn/batch.cuh"

namespace ck {
namespace {

// Runs of this many pairs are sorted by counting, and then merged.
constexpr int32_t run_pairs = 128;

// The buffers of all warps hold at most this many pairs, and take half the memory of the lists of
// candidates, unless that leaves too few warps.
constexpr int64_t max_buffered_pairs = 1 << 23;

// A pair whose distance has been turned into an integer of the same order, since comparing doubles
// is slow on most GPUs.
struct alignas(16) KeyedPair {
  int64_t key;
  int32_t id;
  int32_t padding; // 0, so that copying a pair reads no uninitialised byte

  // Turns a double's bits into its key, and back. No distance is -0.
  static __device__ int64_t flip(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
  }
  static __device__ KeyedPair of(ck_pair pair) {
    return KeyedPair{flip(__double_as_longlong(pair.distance)), pair.id, 0};
  }
  __device__ ck_pair pair() const {
    return ck_pair{0, id, __longlong_as_double(flip(key))};
  }
  __device__ bool precedes(KeyedPair other) const {
    return key < other.key || (key == other.key && id < other.id);
  }
};

// The place of pairs[i] once the run of `width` that it lies in is sorted. Unless the width is
// `run_pairs`, the two halves of that run are sorted already.
__device__ inline int32_t sorted_place(const KeyedPair *pairs, int32_t length, int32_t width,
                                       int32_t i) {
  const KeyedPair own = pairs[i];
  const int32_t first = i & -width;
  const int32_t end = min(first + width, length);
  if (width == run_pairs) {
    int32_t place = first;
#pragma unroll 4
    for (int32_t other = first; other < end; other++)
      place += pairs[other].precedes(own);
    return place;
  }
  const int32_t middle = min(first + width / 2, end);
  int32_t low = i < middle ? middle : first;
  for (int32_t high = i < middle ? end : middle; low < high;) {
    const int32_t probe = (low + high) / 2;
    if (pairs[probe].precedes(own))
      low = probe + 1;
    else
      high = probe;
  }
  return i + low - middle;
}

// A warp owns one query at a time, so that the query is read once for 32 candidates. It has two
// buffers of `longest` pairs, between which it merges.
template <bool Dot>
__global__ void __launch_bounds__(pair_threads, 4)
    rank_kernel(KnnBatch batch, ck_span items, CandidateLists lists, KeyedPair *buffers,
                int32_t longest) {
  grid_dependency_sync();
  const int64_t warp = thread_index() / warp_size;
  for (int64_t item = items.first + warp; item < items.first + items.count;
       item += thread_count() / warp_size) {
    KeyedPair *from = buffers + 2 * warp * longest;
    KeyedPair *to = from + longest;
    const Candidate *list = lists.candidates + item * lists.capacity;
    const int32_t length = lists.lengths[item];
    const int32_t row = batch.row(item);
    for (int32_t i = lane_index(); i - lane_index() < length; i += warp_size) {
      const int32_t sample = ck_centre_at(batch.order, list[min(i, length - 1)].position);
      const double distance =
          warp_distances<true, warp_size, Dot>(batch.queries, batch.samples, row, sample);
      if (i < length)
        from[i] =
            KeyedPair::of(ck_is_own_sample(&batch.knn, row, sample) ? ck_no_pair()
                                                                    : ck_pair{0, sample, distance});
    }
    for (int32_t width = run_pairs; width == run_pairs || width / 2 < length; width *= 2) {
      __syncwarp();
      for (int32_t i = lane_index(); i < length; i += warp_size) {
        const int32_t place = sorted_place(from, length, width, i);
        if (width < length)
          to[place] = from[i];
        else if (place < batch.knn.k)
          ck_write_neighbour(&batch.knn, row, place, from[i].pair());
      }
      KeyedPair *const sorted = to;
      to = from;
      from = sorted;
    }
    __syncwarp();
  }
}

// A candidate of a radius search. `place` is that among its query's pairs, or -1 if it is not one.
struct alignas(16) MeasuredPair {
  double distance;
  int32_t sample;
  int32_t place;
};

// The number of candidates, or 0 if they did not fit their list.
__device__ inline int64_t listed_pairs(const KnnBatch &batch) {
  const auto count = static_cast<int64_t>(batch.counts->pairs);
  return count > batch.knn.found.capacity ? 0 : count;
}

// A thread owns one candidate at a time, among the places of `span`. It counts each query's pairs.
template <bool Dot>
__global__ void __launch_bounds__(pair_threads, 4)
    measure_pairs_kernel(KnnBatch batch, const CandidatePair *pairs, ck_span span,
                         MeasuredPair *measured, Bin *bins) {
  const int64_t end = ck_min(span.first + span.count, listed_pairs(batch));
  for (int64_t i = span.first + thread_index(); i - lane_index() < end; i += thread_count()) {
    const CandidatePair pair = pairs[ck_min(i, end - 1)];
    const int32_t row = batch.row(pair.item);
    const int32_t sample = ck_centre_at(batch.order, pair.position);
    const double distance =
        warp_distances<false, warp_size, Dot>(batch.queries, batch.samples, row, sample);
    const bool is_kept = distance <= batch.knn.cutoff && !ck_is_own_sample(&batch.knn, row, sample);
    if (i < end)
      measured[i] = {distance, sample, is_kept ? atomicAdd(&bins[pair.item].count, 1) : -1};
  }
}

// A thread owns one candidate at a time.
__global__ void store_pairs_kernel(KnnBatch batch, const CandidatePair *pairs,
                                   const MeasuredPair *measured, const Bin *bins) {
  const ck_pairs found = batch.knn.found;
  const int64_t count = listed_pairs(batch);
  if (thread_index() == 0)
    *found.count = count > 0 ? batch.counts->kept : static_cast<int64_t>(batch.counts->pairs);
  for (int64_t i = thread_index(); i < count; i += thread_count()) {
    const MeasuredPair own = measured[i];
    if (own.place >= 0)
      found.pairs[bins[pairs[i].item].start + own.place] = {batch.row(pairs[i].item), own.sample,
                                                            own.distance};
  }
}

double pair_cycles(const Gpu &gpu, const KnnBatch &batch) {
  return (batch.samples.columns + 16.0) * pair_cost(gpu) / double_rate(gpu);
}

} // namespace

// The warps of a block share a multiprocessor, and may take it for 2^30 cycles.
int64_t max_ranked_length(const Gpu &gpu, const KnnBatch &batch) {
  return static_cast<int64_t>(fmin(0x1p16, 0x1p30 / pair_warps / pair_cycles(gpu, batch)));
}

ck_status rank_candidates(ck_scope *scope, const KnnBatch &batch, const CandidateLists &lists,
                          int32_t longest) {
  Gpu &gpu = gpu_of(scope->backend);
  const int64_t multiprocessors = gpu.multiprocessors();
  const int64_t buffered_pairs =
      ck_min(max_buffered_pairs, int64_t{batch.count()} * lists.capacity / 4);
  const int64_t blocks =
      ck_clamp(buffered_pairs / 2 / longest / pair_warps, 8, 4 * multiprocessors);
  const Grid grid = {ck_min(ck_ceil_div(batch.count(), pair_warps), blocks), pair_threads};
  auto *buffers = CK_ALLOC(scope, KeyedPair, 2 * grid.blocks * pair_warps * longest);
  CK_TRY(ck_scope_check(scope));
  // The time for a full list. Sorting takes a multiprocessor about 64 cycles for each pair.
  const double cycles = longest * (pair_cycles(gpu, batch) + 64) *
                        fmax(1, 1.0 * multiprocessors / static_cast<double>(grid.blocks));
  return for_each_launch(gpu, batch.count(), cycles, grid.blocks, [&](ck_span items) {
    return launch_dependent(gpu, batch.knn.dot ? rank_kernel<true> : rank_kernel<false>, grid,
                            batch, items, lists, buffers, longest);
  });
}

// The pairs are grouped by query, which makes the host's sort several times as fast.
ck_status keep_within_radius(ck_scope *scope, const KnnBatch &batch, const CandidatePair *pairs) {
  Gpu &gpu = gpu_of(scope->backend);
  const int64_t capacity = batch.knn.found.capacity;
  auto *measured = CK_ALLOC(scope, MeasuredPair, capacity);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(reserve_bins(gpu, batch.count()));
  const auto kernel = batch.knn.dot ? measure_pairs_kernel<true> : measure_pairs_kernel<false>;
  CK_TRY(for_each_launch(gpu, capacity, pair_cycles(gpu, batch), pair_threads, [&](ck_span span) {
    return launch(gpu, kernel, grid_for(gpu, span.count, pair_threads), batch, pairs, span,
                  measured, gpu.bins);
  }));
  CK_TRY(scan_bins(gpu, batch.count(), &batch.counts->kept));
  return launch(gpu, store_pairs_kernel, grid_for(gpu, capacity), batch, pairs, measured, gpu.bins);
}

} // namespace ck
