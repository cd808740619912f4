// Computes every reference distance between some rows and some targets. It adds up their roots, or
// writes them as they are.
#include "cuda/assign/total_distances.cuh"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/normalise.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"

namespace ck {

namespace {

constexpr int threads = 128;
constexpr int tile_targets = 32;
constexpr int tile_columns = 64;

static __device__ __noinline__ double angle_of(double chord) {
  return ck_portable_angle(chord);
}

// A thread owns one row, and has its distances to a tile of targets in registers. So each cell that
// it reads takes part in 96 operations. The tile lies in shared memory column after column, where
// all lanes read the same pair of targets at once. The last target pads the last tile.
template <bool AddsRoots>
__global__ void __launch_bounds__(threads, 4)
    total_distances_kernel(ck_totals_args args, ck_span span) {
  __shared__ double2 tile[tile_columns][tile_targets / 2 + 1];
  const int32_t columns = args.targets.columns;
  const auto targets = static_cast<int32_t>(args.targets.rows);
  const bool is_row = thread_index() < span.count;
  const int64_t row = span.first + (is_row ? thread_index() : 0);
  double *out = args.totals + row;
  [[maybe_unused]] const int32_t *end = args.ends;
  [[maybe_unused]] double total = 0;
  for (int32_t first = 0; first < targets; first += tile_targets) {
    double squares[tile_targets] = {};
    for (int32_t left = 0; left < columns; left += tile_columns) {
      const int32_t width = min(tile_columns, columns - left);
      __syncthreads();
      const int32_t own = threadIdx.x % tile_columns;
#pragma unroll 4
      for (int t = threadIdx.x / tile_columns; t < tile_targets && own < width;
           t += threads / tile_columns)
        reinterpret_cast<double *>(tile[own])[t] = __ldg(
            args.targets.values + int64_t{min(first + t, targets - 1)} * columns + left + own);
      __syncthreads();
      const double *next = args.by_column + left * args.rows + row;
      double ahead = __ldg(next);
#pragma unroll 1
      for (int32_t j = 0; j < width; j++) {
        const double cell = ahead;
        next += j + 1 < width ? args.rows : 0;
        ahead = __ldg(next);
#pragma unroll
        for (int t = 0; t < tile_targets; t += 2) {
          const double2 pair = tile[j][t / 2];
          squares[t] += (cell - pair.x) * (cell - pair.x);
          squares[t + 1] += (cell - pair.y) * (cell - pair.y);
        }
      }
    }
    if constexpr (!AddsRoots) {
#pragma unroll
      for (int t = 0; t < tile_targets; t++)
        if (is_row && first + t < targets)
          out[(first + t) * args.rows] = squares[t];
    } else {
#pragma unroll
      for (int t = 0; t < tile_targets; t++)
        squares[t] = sqrt(squares[t]);
      int32_t segment_end = __ldg(end);
#pragma unroll
      for (int t = 0; t < tile_targets; t++) {
        if (first + t >= targets)
          continue;
        const double distance = args.angles ? angle_of(squares[t]) : squares[t];
        total += args.weights == nullptr ? distance : __ldg(args.weights + first + t) * distance;
        if (first + t + 1 != segment_end)
          continue;
        if (is_row)
          *out = total;
        total = 0;
        out += args.rows;
        if (segment_end < targets)
          segment_end = __ldg(++end);
      }
    }
  }
}

template <bool AddsRoots> ck_status run(Gpu &gpu, ck_totals_args args) {
  const double terms = 1.0 * ck_round_up(args.targets.rows, tile_targets) *
                       (args.targets.columns + (args.angles ? 60 : 8));
  return for_each_launch(gpu, args.rows, terms / double_rate(gpu), threads, [&](ck_span span) {
    return launch(gpu, total_distances_kernel<AddsRoots>,
                  Grid{ck_ceil_div(span.count, threads), threads}, args, span);
  });
}

} // namespace

ck_status total_distances(ck_backend *backend, ck_totals_args args) {
  return run<true>(gpu_of(backend), args);
}

ck_status all_distances(Gpu &gpu, const double *by_column, int64_t rows, ck_matrix targets,
                        double *table) {
  return run<false>(gpu, {by_column, rows, targets, nullptr, nullptr, false, table});
}

} // namespace ck
