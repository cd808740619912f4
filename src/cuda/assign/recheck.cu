// The kernels that take reference distances: of listed pairs, of crowded rows against all centres,
// and of rows against their own centre.
#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "cuda/assign/assign.cuh"
#include "cuda/common/exact_distance.cuh"

#include <utility>

namespace ck {
namespace {

__global__ void __launch_bounds__(pair_threads, 4)
    measure_kernel(ck_paired_args paired, ck_span span) {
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

__device__ inline int32_t listed_pairs(const Search &search) {
  return min(search.lists.counts->pairs, search.lists.pair_capacity);
}

// For `below`. Every lane of the warp calls this, with slot -1 if it has no pair.
__device__ inline void report(const Search &search, ck_pair pair) {
  const bool is_below = pair.query >= 0 && pair.distance < search.limits[pair.query];
  const auto place = static_cast<int64_t>(reserve(as_atomic(search.found.count), is_below));
  if (is_below && place < search.found.capacity)
    search.found.pairs[place] = pair;
}

// For `assign`. Distances are not negative, so they order as their bits do.
__device__ inline void lower_least(const Search &search, ck_pair pair) {
  if (pair.query >= 0)
    atomicMin(as_atomic(&least_of(search, pair.query)), ck_bits(pair.distance));
}

// A warp takes `Pairs` pairs at a time. A crowded row's are dropped, since the dense kernel finds
// them again.
template <int Pairs> __device__ inline void recheck(const Search &search, int32_t count) {
  const ck_matrix centres = ck_doubles(search.centres, search.k, search.matrix.columns);
  for (int64_t first = thread_index() / warp_size * Pairs; first < count;
       first += thread_count() / warp_size * Pairs) {
    const int64_t i = first + lane_index();
    const bool has_pair = lane_index() < Pairs && i < count;
    ck_pair pair = has_pair ? search.lists.pairs[i] : ck_pair{-1, 0, 0};
    if (pair.query >= 0 && least_of(search, pair.query) == crowded)
      pair = ck_pair{-1, 0, 0};
    const auto row =
        static_cast<int32_t>(pair.query < 0 ? 0 : ck_span_row(search.span, pair.query));
    pair.distance = warp_distances<false, Pairs>(search.matrix, centres, row, pair.id);
    if (search.nearest == nullptr) {
      report(search, pair);
    } else if (has_pair) {
      search.lists.pairs[i] = pair;
      lower_least(search, pair);
    }
  }
}

// Wide pairs that are too few to fill the card are spread over more warps.
__global__ void __launch_bounds__(pair_threads, 4) recheck_kernel(Search search) {
  follow();
  const int32_t count = listed_pairs(search);
  if (count < thread_count() / 3 && search.matrix.columns >= 8 * chunk)
    recheck<4>(search, count);
  else
    recheck<warp_size>(search, count);
}

// When crowded rows are too few to fill the card, the blocks split the centres as well, if
// there is a list for their partial results.
struct DensePlan {
  int32_t count;
  int32_t row_tiles;
  int32_t centre_tiles;
  int32_t parts;

  __device__ DensePlan(const Search &search, int32_t blocks)
      : count(search.lists.counts->crowded), row_tiles((count + dense_rows - 1) / dense_rows),
        centre_tiles((search.k + dense_rows - 1) / dense_rows),
        parts(search.lists.partials == nullptr
                  ? 1
                  : max(1, min(blocks / max(row_tiles, 1), centre_tiles))) {}
};

constexpr int dense_side = 16; // threads, each with 4 rows by 4 centres
constexpr int dense_threads = dense_side * dense_side;

// The distances from the rows that thread (y, x) names to centres first + x + 16 j. Its 16 sums
// take 48 operations for every 8 reads of shared memory.
__device__ inline void dense_tile(const Search &search, const int64_t (&rows)[4], int32_t first,
                                  double (&sums)[4][4]) {
  __shared__ double row_cells[dense_rows][chunk + 1];
  __shared__ double centre_cells[dense_rows][chunk + 1];
  const int x = threadIdx.x % dense_side;
  const int y = threadIdx.x / dense_side;
  const int64_t columns = search.matrix.columns;
  for (int64_t column = 0; column < columns; column += chunk) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int64_t j = ck_min(column + x, columns - 1);
      const int64_t centre = min(first + y + dense_side * i, search.k - 1);
      row_cells[y + dense_side * i][x] = ck_at(&search.matrix, rows[i], j);
      centre_cells[y + dense_side * i][x] = search.centres[centre * columns + j];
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
    const ck_pair other = {own.query, __shfl_xor_sync(all_lanes, own.id, gap),
                           __shfl_xor_sync(all_lanes, own.distance, gap)};
    if (ck_precedes(other, own))
      own = other;
  }
  return own;
}

// A block owns 64 crowded rows, and meets its part of the centres 64 at a time.
template <bool Assigns>
__global__ void __launch_bounds__(dense_threads, dense_blocks) dense_kernel(Search search) {
  follow();
  if (thread_index() == 0)
    *search.lists.next_counts = Counts{};
  const DensePlan plan(search, gridDim.x);
  const int x = threadIdx.x % dense_side;
  const int y = threadIdx.x / dense_side;
  for (int32_t task = blockIdx.x; task < plan.row_tiles * plan.parts; task += gridDim.x) {
    int64_t rows[4];
    ck_pair winners[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int32_t item = task / plan.parts * dense_rows + y + dense_side * i;
      const int32_t slot = search.lists.crowded[min(item, plan.count - 1)];
      rows[i] = ck_span_row(search.span, slot);
      winners[i] = ck_pair{item < plan.count ? slot : -1, INT32_MAX, INFINITY};
    }
    for (int32_t tile = task % plan.parts; tile < plan.centre_tiles; tile += plan.parts) {
      if (!Assigns && __syncthreads_or(__ldcg(search.found.count) > search.found.capacity))
        return;
      double sums[4][4] = {};
      dense_tile(search, rows, tile * dense_rows, sums);
#pragma unroll
      for (int i = 0; i < 16; i++) {
        ck_pair &winner = winners[i / 4];
        const int32_t centre = tile * dense_rows + x + dense_side * (i % 4);
        const ck_pair pair = {centre < search.k ? winner.query : -1, centre, sums[i / 4][i % 4]};
        if (!Assigns)
          report(search, pair);
        else if (pair.query >= 0 && pair.distance < winner.distance)
          winner = pair;
      }
    }
#pragma unroll
    for (int i = 0; Assigns && i < 4; i++) {
      const ck_pair winner = nearest_of_lanes(winners[i]);
      if (x == 0 && plan.parts > 1) {
        search.lists.partials[task * dense_rows + y + dense_side * i] = winner;
        lower_least(search, winner);
      } else if (x == 0 && winner.query >= 0) {
        search.nearest[winner.query] = winner.id;
      }
    }
  }
}

__global__ void pick_kernel(Search search, int32_t dense_grid) {
  follow();
  const DensePlan plan(search, dense_grid);
  const int32_t pairs = listed_pairs(search);
  const int32_t partials = plan.parts > 1 ? plan.row_tiles * plan.parts * dense_rows : 0;
  for (int64_t i = thread_index(); i < pairs + partials; i += thread_count()) {
    const ck_pair pair = i < pairs ? search.lists.pairs[i] : search.lists.partials[i - pairs];
    if (pair.query >= 0 && least_of(search, pair.query) == ck_bits(pair.distance))
      atomicMin(&search.nearest[pair.query], pair.id);
  }
}

} // namespace

ck_status settle_crowded(Gpu &gpu, const Search &search) {
  std::swap(gpu.lists.counts, gpu.lists.next_counts);
  return chain(gpu, search.nearest == nullptr ? dense_kernel<false> : dense_kernel<true>,
               Grid{dense_blocks * gpu.multiprocessors(), dense_threads}, search);
}

ck_status settle(Gpu &gpu, const Search &search) {
  const int32_t units = gpu.multiprocessors();
  CK_TRY(chain(gpu, recheck_kernel, Grid{4 * units, pair_threads}, search));
  CK_TRY(settle_crowded(gpu, search));
  if (search.nearest == nullptr)
    return CK_OK;
  return chain(gpu, pick_kernel, Grid{4 * units, 256}, search, dense_blocks * units);
}

ck_status paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span) {
  const Gpu &gpu = gpu_of(backend);
  return launch(gpu, measure_kernel, grid_for(gpu, span.count, pair_threads), paired, span);
}

} // namespace ck
