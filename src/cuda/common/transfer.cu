// Moves data between the host and the device through the stream slot's pinned staging buffers. The
// host's threads fill or empty one buffer while the device works on another.
#include "cuda/common/transfer.cuh"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/runtime.cuh"

namespace ck {
namespace {

constexpr int64_t staging_bytes = staging_cells * sizeof(double);

// A host thread copies this many rows of one column at a time. A patch has at least as many, unless
// it is the last of its span.
constexpr int64_t run_rows = 4096;
constexpr int64_t run_bytes = run_rows * sizeof(double);

constexpr int side = 32;
constexpr int transpose_warps = 8;

// to[j * to_step + i] = from[i * from_step + j] * 2^shift, for i below `lines` and j below
// `length`.
struct Transposition {
  const double *from;
  int64_t from_step;
  void *to;
  ck_dtype type; // of `to`
  int64_t to_step;
  int64_t lines;
  int64_t length;
  int32_t shift;
};

// A block owns a square of 32 by 32 cells, which it transposes in shared memory. A warp then reads
// 32 adjacent cells and writes 32 adjacent cells. The extra column avoids bank conflicts.
__global__ void transpose_kernel(Transposition args) {
  __shared__ double cells[side][side + 1];
  const int64_t squares_along = ck_ceil_div(args.length, side);
  const int64_t line = blockIdx.x / squares_along * side;
  const int64_t start = blockIdx.x % squares_along * side;
  const int lane = lane_index();
  const int warp = threadIdx.x / warp_size;
#pragma unroll
  for (int i = warp; i < side; i += transpose_warps)
    if (line + i < args.lines && start + lane < args.length)
      cells[i][lane] = args.from[(line + i) * args.from_step + start + lane];
  __syncthreads();
  for (int j = warp; j < side; j += transpose_warps)
    if (line + lane < args.lines && start + j < args.length)
      ck_cell_write(args.to, args.type, (start + j) * args.to_step + line + lane,
                    ck_scale(cells[lane][j], args.shift));
}

ck_status launch_transposition(const Gpu &gpu, Transposition args) {
  const int64_t blocks = ck_ceil_div(args.lines, side) * ck_ceil_div(args.length, side);
  return launch(gpu, transpose_kernel, Grid{blocks, transpose_warps * warp_size}, args);
}

struct StagingBuffer {
  char *memory;
  cudaEvent_t done;
};

StagingBuffer next_buffer(const Gpu &gpu) {
  StreamSlot &stream_slot = *gpu.guard.stream_slot;
  const int index = stream_slot.next_staging;
  stream_slot.next_staging = (index + 1) % staging_buffers;
  return StagingBuffer{reinterpret_cast<char *>(stream_slot.staging) + index * staging_bytes,
                       stream_slot.staging_done[index]};
}

ck_status check_copy(const Gpu &gpu, cudaError_t code) {
  return check(gpu.base.error, code, CK_ERROR_COPY, "copying between the host and the GPU");
}

// The page faults on first touching a new R vector cost more than the copy, and threads share them
// too.
void copy_on_threads(const Gpu &gpu, char *to, const char *from, int64_t bytes) {
  const int32_t threads = ck_threads_for(gpu.base.threads, static_cast<double>(bytes) / 2);
  CK_PARALLEL_FOR(threads)
  for (int64_t done = 0; done < bytes; done += run_bytes)
    memcpy(to + done, from + done, ck_min(run_bytes, bytes - done));
}

// A rectangle of the source that fits one staging buffer, where it lies column by column.
struct Patch {
  int64_t first;
  int64_t rows;
  int64_t stride; // between columns in the buffer
  int32_t column;
  int32_t columns;
};

// The kernel reads the pinned buffer directly over the bus, so the device needs no staging memory.
ck_status upload_patch(const Gpu &gpu, const ck_source *source, Patch patch, ck_matrix matrix) {
  const StagingBuffer buffer = next_buffer(gpu);
  auto *cells = reinterpret_cast<double *>(buffer.memory);
  CK_TRY(check_copy(gpu, cudaEventSynchronize(buffer.done)));
  const int64_t runs = ck_ceil_div(patch.rows, run_rows);
  const int32_t threads = ck_threads_for(gpu.base.threads, 1.0 * patch.rows * patch.columns);
  CK_PARALLEL_DYNAMIC(threads)
  for (int64_t run = 0; run < runs * patch.columns; run++) {
    const auto j = static_cast<int32_t>(run / runs);
    const int64_t i = run % runs * run_rows;
    ck_source_read(source, patch.first + i, ck_min(run_rows, patch.rows - i), patch.column + j, 1,
                   cells + j * patch.stride + i, 1, 0);
  }
  void *corner = ck_cell_address(&matrix, patch.first, patch.column);
  CK_TRY(launch_transposition(gpu, {cells, patch.stride, corner, matrix.type, matrix.columns,
                                    patch.columns, patch.rows, 0}));
  return check_copy(gpu, cudaEventRecord(buffer.done, gpu.stream()));
}

} // namespace

ck_status wait(Gpu &gpu) {
  gpu.queued_work = 0;
  return check(gpu.base.error, cudaStreamSynchronize(gpu.stream()), CK_ERROR_RUNTIME,
               "running a kernel");
}

ck_status fill(ck_backend *backend, void *to, int byte, int64_t bytes) {
  return check(backend->error, cudaMemsetAsync(to, byte, bytes, gpu_of(backend).stream()),
               CK_ERROR_RUNTIME, "filling memory");
}

ck_status copy(const Gpu &gpu, void *to, const void *from, int64_t bytes) {
  return check(gpu.base.error,
               cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, gpu.stream()),
               CK_ERROR_RUNTIME, "copying memory");
}

// The caller may reuse the host's memory when this returns, which cudaMemcpyAsync() alone does not
// promise.
ck_status upload(ck_backend *backend, void *to, const void *host, int64_t bytes) {
  const Gpu &gpu = gpu_of(backend);
  for (int64_t done = 0; done < bytes; done += staging_bytes) {
    const int64_t count = ck_min(staging_bytes, bytes - done);
    const StagingBuffer buffer = next_buffer(gpu);
    CK_TRY(check_copy(gpu, cudaEventSynchronize(buffer.done)));
    copy_on_threads(gpu, buffer.memory, static_cast<const char *>(host) + done, count);
    CK_TRY(check_copy(gpu, cudaMemcpyAsync(static_cast<char *>(to) + done, buffer.memory, count,
                                           cudaMemcpyHostToDevice, gpu.stream())));
    CK_TRY(check_copy(gpu, cudaEventRecord(buffer.done, gpu.stream())));
  }
  return CK_OK;
}

// The device fills the next buffer while the host empties this one.
ck_status download(ck_backend *backend, void *host, const void *from, int64_t bytes) {
  Gpu &gpu = gpu_of(backend);
  StagingBuffer filled = {};
  for (int64_t requested = 0; requested < bytes + staging_bytes; requested += staging_bytes) {
    const StagingBuffer previous = filled;
    if (requested < bytes) {
      filled = next_buffer(gpu);
      CK_TRY(check_copy(gpu,
                        cudaMemcpyAsync(filled.memory, static_cast<const char *>(from) + requested,
                                        ck_min(staging_bytes, bytes - requested),
                                        cudaMemcpyDeviceToHost, gpu.stream())));
      CK_TRY(check_copy(gpu, cudaEventRecord(filled.done, gpu.stream())));
    }
    if (requested > 0) {
      const int64_t done = requested - staging_bytes;
      CK_TRY(check(backend->error, cudaEventSynchronize(previous.done), CK_ERROR_RUNTIME,
                   "running a kernel"));
      copy_on_threads(gpu, static_cast<char *>(host) + done, previous.memory,
                      ck_min(staging_bytes, bytes - done));
    }
  }
  gpu.queued_work = 0;
  return CK_OK;
}

ck_status load(ck_backend *backend, const ck_source *source, ck_span span, ck_matrix matrix) {
  const int64_t max_rows = ck_max(run_rows, staging_cells / matrix.columns / side * side);
  const int64_t end = span.first + span.count;
  for (int64_t first = span.first; first < end; first += max_rows) {
    Patch patch = {first, ck_min(max_rows, end - first), 0, 0, 0};
    patch.stride = ck_round_up(patch.rows, side);
    for (; patch.column < matrix.columns; patch.column += patch.columns) {
      patch.columns =
          static_cast<int32_t>(ck_min(staging_cells / patch.stride, matrix.columns - patch.column));
      CK_TRY(upload_patch(gpu_of(backend), source, patch, matrix));
    }
  }
  return CK_OK;
}

ck_status transpose(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to) {
  return launch_transposition(gpu_of(backend), {matrix.values, matrix.columns, to, CK_DTYPE_DOUBLE,
                                                matrix.rows, matrix.rows, matrix.columns, shift});
}

} // namespace ck
