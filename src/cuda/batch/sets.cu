// Scans the rows of all sets of a batch, chooses a frame for each set, and rounds its rows.
#include "cuda/batch/sets.cuh"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/problem.h"
#include "cuda/batch/rounded.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/rounding.cuh"
#include "cuda/filter/self_test.cuh"
#include "cuda/gpu.h"

namespace ck {

namespace {

constexpr int threads = 256;

__global__ void scan_kernel(const ck_row_set *sets, int32_t parts) {
  const ck_row_set set = sets[blockIdx.x / parts];
  const RowRange part(set.rows, parts);
  if (part.first < part.end)
    ck_scan_rows(&set, part.first, part.end);
}

// The median of the values of the lanes that count, or 0 if there is none.
static __device__ double warp_median(double value, bool counts) {
  const unsigned counted = __ballot_sync(full_mask, counts);
  int below = 0;
  for (unsigned left = counted; left != 0; left &= left - 1) {
    const int lane = __ffs(left) - 1;
    const double other = __shfl_sync(full_mask, value, lane);
    below += other < value || (other == value && lane < lane_index());
  }
  const unsigned middle = __ballot_sync(full_mask, counts && below == __popc(counted) / 2);
  return middle == 0 ? 0 : __shfl_sync(full_mask, value, __ffs(middle) - 1);
}

// A block owns a set, and each lane one of 32 sampled rows. As in core/distributed/frame.c, the
// origin is the median of each column, and a typical row's largest cell comes to just below 2^4.
__global__ void frame_kernel(const ck_row_set *sets) {
  __shared__ double extents[threads];
  const ck_row_set set = sets[blockIdx.x];
  const RoundedSet out(set);
  const double *row =
      ck_set_row(&set, static_cast<int32_t>(int64_t{set.rows} * lane_index() / warp_size));
  double extent = 0;
  for (int32_t j = threadIdx.x / warp_size; j < set.columns; j += threads / warp_size) {
    const double median = warp_median(row[j], true);
    extent = fmax(extent, fabs(row[j] - median));
    if (lane_index() == 0)
      out.origin[j] = median;
  }
  extents[threadIdx.x] = extent;
  __syncthreads();
  if (threadIdx.x >= warp_size)
    return;
  for (int i = threadIdx.x; i < threads; i += warp_size)
    extent = fmax(extent, extents[i]);
  const double typical = warp_median(extent, extent > 0);
  const int32_t high = typical > 0 ? ck_range_of(typical).high : 0;
  if (lane_index() == 0)
    out.origin[set.columns] = ck_scale(1, min(4 - high, 400));
}

// A row that was clamped gets an infinite residual, which takes it out of the filter. So does every
// row unless `trusted`.
__global__ void round_kernel(const ck_row_set *sets, int32_t parts, bool trusted) {
  const ck_row_set set = sets[blockIdx.x / parts];
  const RowRange part(set.rows, parts);
  const RoundedSet out(set);
  const int lanes = lanes_for(4 * out.steps);
  const int32_t items = ck_round_up((part.end - part.first) * lanes, warp_size);
  for (int32_t i = threadIdx.x; i < items; i += threads) {
    const int32_t row = part.first + i / lanes;
    const bool is_row = row < part.end;
    const Rounding result = round_vector(
        [&](int32_t j) { return ck_set_row(&set, row)[j]; }, is_row ? set.columns : 0,
        out.frame(set), out.steps, 1, lanes,
        [&](int32_t column, uint2 cells) {
          if (is_row)
            out.pieces[out.first_piece(row) + column / step_columns * warp_size + column / 4 % 4] =
                cells;
        });
    if (is_row && i % lanes == 0)
      out.rounded[row] = ck_rounded{
          result.rounded.square, result.clamped || !trusted ? INFINITY : result.rounded.residual};
  }
}

} // namespace

int64_t set_bytes(const ck_backend *, int32_t rows, int32_t columns) {
  return RoundedSet::bytes(rows, columns);
}

ck_status prepare_sets(ck_backend *backend, const ck_row_set *host, const ck_row_set *sets,
                       int32_t count) {
  Gpu &gpu = gpu_of(backend);
  gpu.has_prepared_rows = true;
  ck_gpu_rounding rounding;
  CK_TRY(self_test(gpu, &rounding));
  int64_t cells = 0;
  for (int32_t i = 0; i < count; i++)
    cells = ck_max(cells, int64_t{host[i].rows} * (host[i].columns + step_columns));
  const auto parts = static_cast<int32_t>(
      ck_min(ck_ceil_div(cells, 16 * threads), ck_ceil_div(16 * gpu.multiprocessors(), count)));
  const double cycles = 16.0 * (cells + 32 * warp_size) / double_rate(gpu);
  return for_each_launch(gpu, count, cycles, 1, [&](ck_span span) {
    const ck_row_set *own = sets + span.first;
    CK_TRY(launch(gpu, scan_kernel, Grid{span.count * parts, threads}, own, parts));
    CK_TRY(launch(gpu, frame_kernel, Grid{span.count, threads}, own));
    return launch(gpu, round_kernel, Grid{span.count * parts, threads}, own, parts,
                  static_cast<bool>(rounding.passed));
  });
}

} // namespace ck
