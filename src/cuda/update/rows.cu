// The kernels that read or rewrite each row once: ranges of columns, scaling, normalising,
// gathering, and finding each cluster's farthest row.
#include "cuda/update/rows.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"

namespace ck {
namespace {

// A thread owns one column of every `row_step`th row, so that it keeps one range in registers, and
// a warp reads adjacent cells.
__global__ void column_ranges_kernel(ck_matrix matrix, ck_span span, int64_t row_step,
                                     ck_range *ranges) {
  const int64_t column = thread_index() % matrix.columns;
  const int64_t first = thread_index() / matrix.columns;
  if (first >= row_step)
    return;
  ck_range range = ck_range_empty();
  if (ck_is_narrow(&matrix)) {
    for (int64_t i = first; i < span.count; i += row_step)
      range = ck_range_join(range, ck_range_of(ck_narrow_at(&matrix, span.first + i, column)));
  } else {
#pragma unroll 4
    for (int64_t i = first; i < span.count; i += row_step)
      range = ck_range_join(range,
                            ck_range_of(matrix.values[(span.first + i) * matrix.columns + column]));
  }
  // Few threads widen the range, so reading it first spares the others an atomic operation.
  ck_range *known = ranges + column;
  if (range.low < __ldcg(&known->low))
    atomicMin(&known->low, range.low);
  if (range.high > __ldcg(&known->high))
    atomicMax(&known->high, range.high);
}

// A thread owns one cell at a time.
__global__ void rescale_kernel(double *values, int64_t cells, int32_t shift) {
  for (int64_t i = thread_index(); i < cells; i += thread_count())
    values[i] = ck_scale(values[i], shift);
}

// A warp owns `warp_rows` rows at a time, at most 32. One lane computes each row's norm, since that
// sum must be in the order of the columns. Then all lanes divide one row after the other.
__global__ void normalise_kernel(ck_matrix matrix, ck_span span, int warp_rows, int32_t *zero_row) {
  grid_dependency_sync();
  const int lane = lane_index();
  for (int64_t done = thread_index() / warp_size * warp_rows; done < span.count;
       done += thread_count() / warp_size * warp_rows) {
    const int64_t first = span.first + done;
    const int64_t end = span.first + ck_min(done + warp_rows, span.count);
    double *rows = matrix.values + first * matrix.columns;
    ck_norm own = {1, 0};
    if (first + lane < end)
      own = ck_norm_of(rows + int64_t{lane} * matrix.columns, matrix.columns, zero_row == nullptr);
    if (own.length == 0 && zero_row != nullptr)
      atomicMin(zero_row, static_cast<int32_t>(first + lane));
    __syncwarp();
    for (int i = 0; first + i < end; i++, rows += matrix.columns) {
      const ck_norm norm = {__shfl_sync(full_mask, own.length, i),
                            __shfl_sync(full_mask, own.shift, i)};
      for (int32_t j = lane; j < matrix.columns; j += warp_size)
        rows[j] = ck_unit_cell(rows[j], j, norm);
    }
  }
}

// For narrow rows, which are not rewritten. A thread owns one row at a time, and sums it in order.
__global__ void lengths_kernel(ck_matrix matrix, ck_span span, int32_t *zero_row) {
  for (int64_t row = span.first + thread_index(); row < span.first + span.count;
       row += thread_count())
    if (!ck_set_length(&matrix, row))
      atomicMin(zero_row, static_cast<int32_t>(row));
}

// A thread owns one cell of the result at a time.
__global__ void gather_kernel(ck_matrix matrix, ck_span span, double *to) {
  for (int64_t i = thread_index(); i < span.count * matrix.columns; i += thread_count()) {
    const int64_t row = ck_span_row(span, span.first + i / matrix.columns);
    to[span.first * matrix.columns + i] = ck_at(&matrix, row, i % matrix.columns);
  }
}

__device__ inline bool has_weight(const ck_farthest_args &args, int64_t row) {
  return args.weights == nullptr || args.weights[row] > 0;
}

// Finds each cluster's largest distance. A thread owns one row at a time. Distances are not
// negative, so they order as their bits do.
__global__ void max_distance_kernel(ck_farthest_args args) {
  for (int64_t row = thread_index(); row < args.rows; row += thread_count()) {
    ck_pair &farthest = args.farthest[args.labels[row]];
    if (args.distances[row] > __ldcg(&farthest.distance) && has_weight(args, row)) {
      atomicMax(as_atomic(&farthest.distance), ck_bits(args.distances[row]));
      atomicMax(&farthest.query, INT32_MAX);
    }
  }
}

// Then finds the lowest row at that distance. A thread owns one row at a time.
__global__ void farthest_row_kernel(ck_farthest_args args) {
  for (int64_t row = thread_index(); row < args.rows; row += thread_count()) {
    ck_pair &farthest = args.farthest[args.labels[row]];
    if (args.distances[row] == farthest.distance && farthest.distance > 0 && has_weight(args, row))
      atomicMin(&farthest.query, static_cast<int32_t>(row));
  }
}

} // namespace

ck_status farthest(ck_backend *backend, ck_farthest_args args) {
  const Gpu &gpu = gpu_of(backend);
  // With 16 rows for each thread, most rows find a larger distance already there, and need no
  // atomic operation.
  const Grid grid = grid_for(gpu, args.rows / 16);
  CK_TRY(fill(backend, args.farthest, 0, CK_BYTES(args.farthest, args.k)));
  CK_TRY(launch(gpu, max_distance_kernel, grid, args));
  return launch(gpu, farthest_row_kernel, grid, args);
}

ck_status column_ranges(ck_backend *backend, ck_matrix matrix, ck_span span, ck_range *ranges) {
  const Gpu &gpu = gpu_of(backend);
  const int64_t threads = 2048 * int64_t{gpu.multiprocessors()};
  const int64_t row_step = ck_clamp(threads / matrix.columns, 1, span.count);
  return launch(gpu, column_ranges_kernel, Grid{ck_ceil_div(row_step * matrix.columns, 256), 256},
                matrix, span, row_step, ranges);
}

ck_status rescale(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift) {
  const Gpu &gpu = gpu_of(backend);
  const int64_t cells = span.count * matrix.columns;
  return launch(gpu, rescale_kernel, grid_for(gpu, cells),
                matrix.values + span.first * matrix.columns, cells, shift);
}

ck_status normalise(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row) {
  const Gpu &gpu = gpu_of(backend);
  if (ck_is_narrow(&matrix))
    return launch(gpu, lengths_kernel, grid_for(gpu, span.count, 64), matrix, span, zero_row);
  const int warp_rows = lanes_for(span.count / (32 * gpu.multiprocessors()));
  return launch_dependent(gpu, normalise_kernel,
                          grid_for(gpu, ck_ceil_div(span.count, warp_rows) * warp_size, 64), matrix,
                          span, warp_rows, zero_row);
}

ck_status gather(ck_backend *backend, ck_matrix matrix, ck_span span, double *to) {
  const Gpu &gpu = gpu_of(backend);
  return launch(gpu, gather_kernel, grid_for(gpu, span.count * matrix.columns), matrix, span, to);
}

} // namespace ck
