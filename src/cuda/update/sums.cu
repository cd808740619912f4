// Updates the clusters' exact sums with the rows that moved. Those rows are first sorted by
// cluster: in each block's shared memory if there are few clusters, and otherwise over the whole
// span.
#include "cuda/update/sums.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "cuda/common/counting_sort.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/update/exact_add.cuh"

namespace ck {
namespace {

struct Move {
  int32_t from;
  int32_t to;
};

// Rows from `end` on count as not having moved.
__device__ inline Move move_of(const ck_update_args &update, int64_t row, int64_t end) {
  if (row >= end)
    return Move{0, 0};
  return Move{update.from ? update.from[row] : -1, update.to ? update.to[row] : 0};
}

// Records how many rows moved. Without weights, that is also their total weight.
__device__ inline void count_moved(const ck_update_args &update, const ck_cluster_sums &sums,
                                   int32_t count) {
  ck_limb_add(&sums.cells[sums.size - 1], count);
  if (update.weights == nullptr)
    ck_limb_add(&sums.cells[ck_weight_cell(&sums, sums.k)], count);
}

// A block of block_sums_kernel reads `batch_rows` labels at a time, and lists the rows that moved
// until another batch might not fit. A cluster's number takes one byte in that list, with 255 for
// none. The list's length keeps the block within 48 KB of shared memory.
constexpr int block_clusters = 255;
constexpr int block_threads = 1024;
constexpr int thread_rows = 4;
constexpr int batch_rows = thread_rows * block_threads;
constexpr int max_listed = 5632;

struct alignas(4) Listed {
  uint16_t offset;
  uint8_t from;
  uint8_t to;
};

struct BlockSort {
  union {
    Listed listed[max_listed];
    uint32_t sorted[2 * max_listed]; // a term's key, above 16 bits of its row's offset
  };
  int32_t bins[block_clusters + 1];
  int32_t count;
};

// Turns the listed rows into sorted terms, and returns their number.
__device__ inline int32_t sort_listed(BlockSort &sort, int32_t count) {
  constexpr int max_own = (max_listed + block_threads - 1) / block_threads;
  Listed own[max_own];
#pragma unroll
  for (int i = 0; i < max_own; i++) {
    const int32_t place = i * block_threads + threadIdx.x;
    if (place >= count)
      break;
    own[i] = sort.listed[place];
    atomicAdd(&sort.bins[own[i].to], 1);
    if (own[i].from != block_clusters)
      atomicAdd(&sort.bins[own[i].from], 1);
  }
  __syncthreads();
  if (threadIdx.x < warp_size) {
    int32_t before = 0;
    for (int bin = threadIdx.x; bin <= block_clusters; bin += warp_size) {
      const int32_t end = before + warp_inclusive_sum(sort.bins[bin]);
      sort.bins[bin] = end - sort.bins[bin];
      before = __shfl_sync(full_mask, end, warp_size - 1);
    }
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < max_own && i * block_threads + static_cast<int>(threadIdx.x) < count; i++) {
    const Listed move = own[i];
    sort.sorted[atomicAdd(&sort.bins[move.to], 1)] = 2 * move.to << 16 | move.offset;
    if (move.from != block_clusters)
      sort.sorted[atomicAdd(&sort.bins[move.from], 1)] = (2 * move.from + 1) << 16 | move.offset;
  }
  __syncthreads();
  return sort.bins[block_clusters];
}

// A block owns `block_rows` consecutive rows, and there is about one block for each multiprocessor,
// so that a cluster has many terms in each sort. add_terms() says what a thread owns. Each warp
// adds to one of `n_copies` copies of the sums.
template <bool Narrow, bool Weighted>
__global__ void __launch_bounds__(block_threads)
    block_sums_kernel(ck_update_args update, ck_span span, ck_cluster_sums sums, int64_t block_rows,
                      int64_t *copies, int32_t n_copies) {
  __shared__ BlockSort sort;
  grid_dependency_sync();
  int64_t next = span.first + blockIdx.x * block_rows;
  const int64_t end = ck_min(next + block_rows, span.first + span.count);
  while (next < end) {
    __syncthreads();
    if (threadIdx.x <= block_clusters)
      sort.bins[threadIdx.x] = 0;
    if (threadIdx.x == 0)
      sort.count = 0;
    const auto first = static_cast<int32_t>(next);
    Move coming[thread_rows];
    const auto read_batch = [&] {
#pragma unroll
      for (int i = 0; i < thread_rows; i++)
        coming[i] = move_of(update, next + i * block_threads + threadIdx.x, end);
    };
    read_batch();
    __syncthreads();
    for (bool full = false; !full && next < end && next - first + batch_rows <= 1 << 16;) {
      Move batch[thread_rows];
#pragma unroll
      for (int i = 0; i < thread_rows; i++)
        batch[i] = coming[i];
      const auto offset = static_cast<int32_t>(next - first + threadIdx.x);
      next += batch_rows;
      read_batch();
#pragma unroll
      for (int i = 0; i < thread_rows; i++) {
        if (batch[i].from == batch[i].to)
          continue;
        const Listed move = {static_cast<uint16_t>(offset + i * block_threads),
                             static_cast<uint8_t>(batch[i].from),
                             static_cast<uint8_t>(batch[i].to)};
        const int32_t place = atomicAdd(&sort.count, 1);
        sort.listed[place] = move;
        full |= place >= max_listed - batch_rows;
        if (update.from != nullptr)
          update.from[first + move.offset] = move.to;
      }
      full = __syncthreads_or(full);
    }
    const int32_t count = sort.count;
    if (threadIdx.x == 0)
      count_moved(update, sums, count);
    const auto term_at = [&](int32_t index) {
      return Term{first + (sort.sorted[index] & 0xffff), sort.sorted[index] >> 16};
    };
    add_terms<Narrow, Weighted>(update, sums,
                                copies + thread_index() / warp_size % n_copies * sums.size, term_at,
                                sort_listed(sort, count), threadIdx.x, block_threads);
  }
}

// The two passes of a counting sort of the span's terms by cluster. The first counts them in the
// bins. The second, with `Lists`, stores them once the bins have their starts. A thread owns four
// rows at a time, so that it has several loads in flight.
template <bool Lists>
__global__ void terms_kernel(ck_update_args update, ck_span span, ck_cluster_sums sums, Bin *bins,
                             Term *terms) {
  __shared__ int32_t total;
  grid_dependency_sync();
  const int64_t end = span.first + span.count;
  int32_t moved = 0;
  for (int64_t first = span.first + thread_index(); first < end;
       first += thread_rows * thread_count()) {
    Move batch[thread_rows];
#pragma unroll
    for (int i = 0; i < thread_rows; i++)
      batch[i] = move_of(update, first + i * thread_count(), end);
#pragma unroll
    for (int i = 0; i < thread_rows; i++) {
      const Move move = batch[i];
      const auto row = static_cast<uint32_t>(first + i * thread_count());
      if (move.from == move.to)
        continue;
      moved++;
      const int32_t joining = atomicAdd(Lists ? &bins[move.to].start : &bins[move.to].count, 1);
      const int32_t leaving =
          move.from < 0 ? 0 : atomicAdd(Lists ? &bins[move.from].start : &bins[move.from].count, 1);
      if (Lists)
        terms[joining] = Term{row, 2U * move.to};
      if (Lists && move.from >= 0)
        terms[leaving] = Term{row, 2U * move.from + 1};
      if (Lists && update.from != nullptr)
        update.from[row] = move.to;
    }
  }
  if (Lists)
    return;
  if (threadIdx.x == 0)
    total = 0;
  __syncthreads();
  atomicAdd(&total, moved);
  __syncthreads();
  if (threadIdx.x == 0)
    count_moved(update, sums, total);
}

constexpr int span_threads = 256;
constexpr int span_blocks = 4; // for each multiprocessor

// The whole grid, which is one wave, shares the sorted terms. add_terms() says what a thread owns.
template <bool Narrow, bool Weighted>
__global__ void __launch_bounds__(span_threads, span_blocks)
    span_sums_kernel(ck_update_args update, ck_cluster_sums sums, const Term *terms,
                     const int32_t *count) {
  grid_dependency_sync();
  add_terms<Narrow, Weighted>(
      update, sums, sums.cells, [&](int32_t index) { return terms[index]; }, *count,
      static_cast<int32_t>(thread_index()), static_cast<int32_t>(thread_count()));
}

constexpr int64_t merged_at_once = 16;

// A thread owns one limb of up to 16 records, and so needs one atomic addition for all of them.
__global__ void merge_kernel(int64_t *from, int64_t records, int64_t width, int64_t *to,
                             bool clear) {
  grid_dependency_sync();
  const int64_t items = ck_ceil_div(records, merged_at_once) * width;
  for (int64_t i = thread_index(); i < items; i += thread_count()) {
    const int64_t first = i / width * merged_at_once;
    const int64_t count = ck_min(merged_at_once, records - first);
    int64_t *cells = from + first * width + i % width;
    int64_t sum = 0;
#pragma unroll
    for (int64_t r = 0; r < merged_at_once; r++)
      sum += r < count ? cells[r * width] : 0;
    for (int64_t r = 0; clear && r < count; r++)
      cells[r * width] = 0;
    ck_limb_add(to + i % width, sum);
  }
}

ck_status merge_records(const Gpu &gpu, int64_t *from, int64_t records, int64_t width, int64_t *to,
                        bool clear) {
  return launch_dependent(gpu, merge_kernel,
                          grid_for(gpu, ck_ceil_div(records, merged_at_once) * width), from,
                          records, width, to, clear);
}

// Atomic additions to one address are serialised, so small sums are accumulated in several copies,
// which are then merged. The merge leaves the copies zeroed for the next operation.
template <bool Narrow, bool Weighted>
ck_status sum_by_block(Gpu &gpu, ck_update_args update, ck_span span, ck_cluster_sums sums) {
  constexpr int64_t max_copies = 64;
  const int64_t block_rows = ck_round_up(ck_ceil_div(span.count, gpu.multiprocessors()), 64);
  const Grid grid = {ck_ceil_div(span.count, block_rows), block_threads};
  const auto kernel = block_sums_kernel<Narrow, Weighted>;
  if (sums.size > copy_cells / max_copies || span.count < copy_cells)
    return launch_dependent(gpu, kernel, grid, update, span, sums, block_rows, sums.cells, 1);
  if (gpu.copies == nullptr) {
    gpu.copies = CK_ALLOC(&gpu.sum_memory, int64_t, copy_cells);
    CK_TRY(ck_scope_check(&gpu.sum_memory));
    CK_TRY(fill(&gpu.base, gpu.copies, 0, CK_BYTES(gpu.copies, copy_cells)));
  }
  CK_TRY(
      launch_dependent(gpu, kernel, grid, update, span, sums, block_rows, gpu.copies, max_copies));
  return merge_records(gpu, gpu.copies, max_copies, sums.size, sums.cells, true);
}

// No assignment is under way, so the terms borrow the memory of its lists if these are long enough:
// they have 20 bytes for each row, and a row's two terms take 16.
template <bool Narrow, bool Weighted>
ck_status sum_by_span(ck_scope *scope, ck_update_args update, ck_span span, ck_cluster_sums sums) {
  Gpu &gpu = gpu_of(scope->backend);
  const int64_t sorted_rows = ck_min(span.count, max_batch_rows);
  Term *terms = sorted_rows <= gpu.list_rows ? reinterpret_cast<Term *>(gpu.lists.min_distance)
                                             : CK_ALLOC(scope, Term, 2 * sorted_rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(reserve_bins(gpu, sums.k));
  int32_t *count = &gpu.bins[sums.k].start;
  const Grid span_grid = {span_blocks * gpu.multiprocessors(), span_threads};
  return for_each_batch(span, sorted_rows, [&](ck_span batch_span) {
    const Grid rows = grid_for(gpu, ck_ceil_div(batch_span.count, thread_rows), 512);
    CK_TRY(launch_dependent(gpu, terms_kernel<false>, rows, update, batch_span, sums, gpu.bins,
                            terms));
    CK_TRY(scan_bins(gpu, sums.k, count));
    CK_TRY(
        launch_dependent(gpu, terms_kernel<true>, rows, update, batch_span, sums, gpu.bins, terms));
    return launch_dependent(gpu, span_sums_kernel<Narrow, Weighted>, span_grid, update, sums, terms,
                            count);
  });
}

template <bool Narrow, bool Weighted>
ck_status sum(Gpu &gpu, ck_update_args update, ck_span span, ck_cluster_sums sums) {
  if (sums.k <= block_clusters)
    return sum_by_block<Narrow, Weighted>(gpu, update, span, sums);
  ck_scope scope = ck_scope_open(&gpu.base);
  return ck_scope_close(&scope, sum_by_span<Narrow, Weighted>(&scope, update, span, sums));
}

} // namespace

ck_status accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                     ck_cluster_sums sums) {
  const bool narrow = ck_is_narrow(&update.matrix);
  const auto plain = narrow ? sum<true, false> : sum<false, false>;
  const auto weighted = narrow ? sum<true, true> : sum<false, true>;
  return (update.weights == nullptr ? plain : weighted)(gpu_of(backend), update, span, sums);
}

ck_status merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                int64_t *to) {
  return merge_records(gpu_of(backend), const_cast<int64_t *>(from), records, width, to, false);
}

} // namespace ck
