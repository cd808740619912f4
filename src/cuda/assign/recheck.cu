// The kernels that compute reference distances: of listed pairs, of overflowed rows to all centres,
// and of rows to their own centre.
#include "cuda/assign/recheck.cuh"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/exact_distance.cuh"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"

#include <utility>

namespace ck {
namespace {

// A thread owns one row at a time, and a warp reads its 32 rows together (warp_distances).
__global__ void __launch_bounds__(pair_threads, 4)
    paired_distances_kernel(ck_paired_args paired, ck_span span) {
  for (int64_t i = thread_index(); i - lane_index() < span.count; i += thread_count()) {
    const int64_t slot = span.first + ck_min(i, span.count - 1);
    const double distance =
        warp_distances(paired.matrix, ck_doubles(paired.centres, 0, paired.matrix.columns),
                       static_cast<int32_t>(ck_span_row(span, slot)),
                       paired.labels == nullptr ? 0 : paired.labels[slot]);
    if (i < span.count && (!paired.keep_minimum || distance < paired.distances[slot]))
      paired.distances[slot] = distance;
  }
}

__device__ inline int32_t listed_pairs(const AssignBatch &batch) {
  return min(batch.lists.counts->pairs, batch.lists.pair_capacity);
}

// For a range search. All lanes of the warp must call this, with `query` -1 if they have no pair.
__device__ inline void append_if_in_range(const AssignBatch &batch, ck_pair pair) {
  const bool is_below = pair.query >= 0 && pair.distance < batch.limits[pair.query];
  const auto place = static_cast<int64_t>(warp_reserve(as_atomic(batch.found.count), is_below));
  if (is_below && place < batch.found.capacity)
    batch.found.pairs[place] = pair;
}

// For an assignment. Distances are not negative, so they order as their bits do.
__device__ inline void update_min_distance(const AssignBatch &batch, ck_pair pair) {
  if (pair.query >= 0)
    atomicMin(as_atomic(&min_distance_of(batch, pair.query)), ck_bits(pair.distance));
}

// A warp owns `Pairs` pairs at a time. It drops those of a row that overflowed, since the dense
// kernel computes them again.
template <int Pairs> __device__ inline void recheck(const AssignBatch &batch, int32_t count) {
  const ck_matrix centres = ck_doubles(batch.centres, batch.k, batch.matrix.columns);
  for (int64_t first = thread_index() / warp_size * Pairs; first < count;
       first += thread_count() / warp_size * Pairs) {
    const int64_t i = first + lane_index();
    const bool has_pair = lane_index() < Pairs && i < count;
    ck_pair pair = has_pair ? batch.lists.pairs[i] : ck_pair{-1, 0, 0};
    if (pair.query >= 0 && min_distance_of(batch, pair.query) == overflowed)
      pair = ck_pair{-1, 0, 0};
    const auto row = static_cast<int32_t>(pair.query < 0 ? 0 : ck_span_row(batch.span, pair.query));
    pair.distance = warp_distances<false, Pairs>(batch.matrix, centres, row, pair.id);
    if (batch.nearest == nullptr) {
      append_if_in_range(batch, pair);
    } else if (has_pair) {
      batch.lists.pairs[i] = pair;
      update_min_distance(batch, pair);
    }
  }
}

// A thread usually owns one pair at a time. If there are under `few_pairs` and they have many
// columns, a warp takes only four, so that more warps share the reading.
__global__ void __launch_bounds__(pair_threads, 4)
    recheck_kernel(AssignBatch batch, int32_t few_pairs) {
  grid_dependency_sync();
  const int32_t count = listed_pairs(batch);
  if (count < few_pairs && batch.matrix.columns >= 8 * chunk)
    recheck<4>(batch, count);
  else
    recheck<warp_size>(batch, count);
}

// The entries of the overflow list that one launch of the dense kernel takes, as far as they exist.
struct Slice {
  int32_t first;
  int32_t rows;
};

// For tests, the rows that the dense kernel has taken.
__device__ unsigned long long dense_total;

// How the dense kernel's blocks share the rows of a slice. If these are too few to fill the device,
// several blocks take the same rows and split the centres. That needs the list `partials`, for each
// split's nearest centre.
struct DensePlan {
  int32_t count;
  int32_t row_tiles;
  int32_t centre_tiles;
  int32_t splits;

  __device__ DensePlan(const AssignBatch &batch, Slice slice, int32_t blocks)
      : count(min(batch.lists.counts->overflow - slice.first, slice.rows)),
        row_tiles((count + dense_rows - 1) / dense_rows),
        centre_tiles((batch.k + dense_rows - 1) / dense_rows),
        splits(batch.lists.partials == nullptr
                   ? 1
                   : max(1, min(blocks / max(row_tiles, 1), centre_tiles))) {}
};

constexpr int dense_side = 16; // threads, each with 4 rows by 4 centres
constexpr int dense_threads = dense_side * dense_side;

// Computes the distances from the four rows of thread (y, x) to the centres first + x + 16 j, for j
// from 0 to 3.
__device__ inline void dense_tile(const AssignBatch &batch, const int64_t (&rows)[4], int32_t first,
                                  double (&sums)[4][4]) {
  __shared__ double row_cells[dense_rows][chunk + 1];
  __shared__ double centre_cells[dense_rows][chunk + 1];
  const int x = threadIdx.x % dense_side;
  const int y = threadIdx.x / dense_side;
  const int64_t columns = batch.matrix.columns;
  for (int64_t column = 0; column < columns; column += chunk) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int64_t j = ck_min(column + x, columns - 1);
      const int64_t centre = min(first + y + dense_side * i, batch.k - 1);
      row_cells[y + dense_side * i][x] = ck_at(&batch.matrix, rows[i], j);
      centre_cells[y + dense_side * i][x] = batch.centres[centre * columns + j];
    }
    __syncthreads();
    const auto width = static_cast<int>(ck_min(chunk, columns - column));
#pragma unroll 4
    for (int j = 0; j < width; j++) {
#pragma unroll
      for (int i = 0; i < 16; i++) {
        const double gap =
            row_cells[y + dense_side * (i / 4)][j] - centre_cells[x + dense_side * (i % 4)][j];
        sums[i / 4][i % 4] += gap * gap;
      }
    }
  }
}

__device__ inline ck_pair nearest_of_lanes(ck_pair own) {
  for (int gap = dense_side / 2; gap > 0; gap /= 2) {
    const ck_pair other = {own.query, __shfl_xor_sync(full_mask, own.id, gap),
                           __shfl_xor_sync(full_mask, own.distance, gap)};
    if (ck_precedes(other, own))
      own = other;
  }
  return own;
}

// A block owns 64 overflowed rows, and compares them with its share of the centres, 64 at a time. A
// thread owns 4 rows by 4 centres of that tile, so that its 16 sums take 48 operations for every 8
// reads of shared memory. The kernel runs in every batch, so it also zeroes the next batch's
// counts.
template <bool Assigns>
__global__ void __launch_bounds__(dense_threads, dense_blocks)
    dense_kernel(AssignBatch batch, Slice slice) {
  grid_dependency_sync();
  if (thread_index() == 0)
    *batch.lists.next_counts = Counts{};
  const DensePlan plan(batch, slice, gridDim.x);
  if (thread_index() == 0 && plan.count > 0)
    atomicAdd(&dense_total, plan.count);
  const int x = threadIdx.x % dense_side;
  const int y = threadIdx.x / dense_side;
  for (int32_t task = blockIdx.x; task < plan.row_tiles * plan.splits; task += gridDim.x) {
    int64_t rows[4];
    ck_pair winners[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int32_t item = task / plan.splits * dense_rows + y + dense_side * i;
      const int32_t slot = batch.lists.overflow[slice.first + min(item, plan.count - 1)];
      rows[i] = ck_span_row(batch.span, slot);
      winners[i] = ck_pair{item < plan.count ? slot : -1, INT32_MAX, INFINITY};
    }
    for (int32_t tile = task % plan.splits; tile < plan.centre_tiles; tile += plan.splits) {
      if (!Assigns && __syncthreads_or(__ldcg(batch.found.count) > batch.found.capacity))
        return;
      double sums[4][4] = {};
      dense_tile(batch, rows, tile * dense_rows, sums);
#pragma unroll
      for (int i = 0; i < 16; i++) {
        ck_pair &winner = winners[i / 4];
        const int32_t centre = tile * dense_rows + x + dense_side * (i % 4);
        const ck_pair pair = {centre < batch.k ? winner.query : -1, centre, sums[i / 4][i % 4]};
        if (!Assigns)
          append_if_in_range(batch, pair);
        else if (pair.query >= 0 && pair.distance < winner.distance)
          winner = pair;
      }
    }
#pragma unroll
    for (int i = 0; Assigns && i < 4; i++) {
      const ck_pair winner = nearest_of_lanes(winners[i]);
      if (x == 0 && plan.splits > 1) {
        batch.lists.partials[task * dense_rows + y + dense_side * i] = winner;
        update_min_distance(batch, winner);
      } else if (x == 0 && winner.query >= 0) {
        batch.nearest[winner.query] = winner.id;
      }
    }
  }
}

// A thread owns one pair or partial result at a time. An earlier stage has set the labels of these
// rows to INT32_MAX, so an atomic minimum picks the lowest centre among those that tie.
__global__ void select_kernel(AssignBatch batch, Slice slice, int32_t dense_grid) {
  grid_dependency_sync();
  const DensePlan plan(batch, slice, dense_grid);
  const int32_t pairs = slice.first == 0 ? listed_pairs(batch) : 0;
  const int32_t partials = plan.splits > 1 ? plan.row_tiles * plan.splits * dense_rows : 0;
  for (int64_t i = thread_index(); i < pairs + partials; i += thread_count()) {
    const ck_pair pair = i < pairs ? batch.lists.pairs[i] : batch.lists.partials[i - pairs];
    if (pair.query >= 0 && min_distance_of(batch, pair.query) == ck_bits(pair.distance))
      atomicMin(&batch.nearest[pair.query], pair.id);
  }
}

} // namespace

// The length of the overflow list is downloaded only if one launch might not be enough for it.
ck_status recheck_overflow(Gpu &gpu, const AssignBatch &batch) {
  const int32_t blocks = dense_blocks * gpu.multiprocessors();
  const double row_terms = 1.0 * ck_round_up(batch.k, dense_rows) * batch.matrix.columns;
  const auto rows = static_cast<int32_t>(
      ck_round_up(1 + static_cast<int64_t>(fmin(double_budget(gpu) / row_terms, batch.span.count)),
                  dense_rows));
  const bool assigns = batch.nearest != nullptr;
  const auto start = [&](int32_t first) {
    const Slice slice = {first, rows};
    CK_TRY(launch_dependent(gpu, assigns ? dense_kernel<true> : dense_kernel<false>,
                            Grid{blocks, dense_threads}, batch, slice));
    if (!assigns || batch.lists.partials == nullptr)
      return CK_OK;
    return launch_dependent(gpu, select_kernel, Grid{4 * gpu.multiprocessors(), 256}, batch, slice,
                            blocks);
  };
  std::swap(gpu.lists.counts, gpu.lists.next_counts);
  CK_TRY(start(0));
  if (rows >= batch.span.count)
    return CK_OK;
  int32_t count = 0;
  CK_TRY(download(&gpu.base, &count, &batch.lists.counts->overflow, sizeof count));
  CK_TRY(ck_poll_hooks(gpu.base.hooks, gpu.base.error));
  for (int32_t first = rows; first < count; first += rows) {
    CK_TRY(start(first));
    CK_TRY(wait_and_poll(gpu));
  }
  return CK_OK;
}

// With four pairs to a warp most lanes repeat another's additions, which pays only while the
// arithmetic takes less time than the reading.
ck_status recheck_and_select(Gpu &gpu, const AssignBatch &batch) {
  const int32_t blocks = 4 * gpu.multiprocessors();
  const int32_t few_pairs = blocks * pair_threads / 3 * 2 / gpu.double_slowdown;
  CK_TRY(launch_dependent(gpu, recheck_kernel, Grid{blocks, pair_threads}, batch, few_pairs));
  return recheck_overflow(gpu, batch);
}

ck_status count_dense_rows(Gpu &gpu, int64_t *rows) {
  unsigned long long total = 0;
  CK_TRY(download_variable(gpu, &total, dense_total));
  *rows = static_cast<int64_t>(total);
  return CK_OK;
}

ck_status paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span) {
  const Gpu &gpu = gpu_of(backend);
  return launch(gpu, paired_distances_kernel, grid_for(gpu, span.count, pair_threads), paired,
                span);
}

} // namespace ck
