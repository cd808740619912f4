// Uploads rows. The host's threads copy a patch, column by column, into a pinned slot; a kernel
// reads the slot across the bus and transposes it, while the host fills the next.
#include "state.cuh"

namespace ck {
namespace {

constexpr int tile = 32;
constexpr int tile_warps = 8;

// A thread copies this many rows of one column at a time, which is also the least in a patch.
constexpr int64_t run_rows = 4096;

struct Patch {
  int64_t first;
  int64_t rows;
  int64_t stride; // between columns in the slot
  int32_t column;
  int32_t columns;
};

// A block owns 32 rows by 32 columns, so that a warp reads 256 bytes in a row and writes as many.
__global__ void transpose_kernel(const double *slot, Patch patch, ck_matrix matrix) {
  __shared__ double cells[tile][tile + 1];
  const int64_t row_tiles = patch.stride / tile;
  const int64_t row = blockIdx.x % row_tiles * tile;
  const int64_t column = blockIdx.x / row_tiles * tile;
  const int lane = lane_index();
  const int warp = threadIdx.x / warp_size;
#pragma unroll
  for (int j = warp; j < tile; j += tile_warps)
    if (row + lane < patch.rows && column + j < patch.columns)
      cells[j][lane] = slot[(column + j) * patch.stride + row + lane];
  __syncthreads();
  double *corner = matrix.values + (patch.first + row) * matrix.columns + patch.column + column;
  for (int64_t i = warp; i < tile; i += tile_warps)
    if (row + i < patch.rows && column + lane < patch.columns)
      corner[i * matrix.columns + lane] = cells[lane][i];
}

ck_status send(const Gpu &gpu, const ck_source *source, Patch patch, ck_matrix matrix) {
  Card &card = *gpu.visit.card;
  const cudaEvent_t read = card.slot_read[card.next_slot];
  double *slot = card.ring + card.next_slot * slot_cells;
  card.next_slot = (card.next_slot + 1) % ring_slots;
  CK_TRY(check(gpu.base.error, cudaEventSynchronize(read), CK_ERROR_COPY, "uploading rows"));

  const int64_t runs = ck_ceil_div(patch.rows, run_rows);
  const int32_t threads = ck_threads_for(gpu.threads, 1.0 * patch.rows * patch.columns);
  CK_PARALLEL_FOR(threads)
  for (int64_t run = 0; run < runs * patch.columns; run++) {
    const int32_t j = static_cast<int32_t>(run / runs);
    const int64_t i = run % runs * run_rows;
    ck_source_read(source, patch.first + i, ck_min(run_rows, patch.rows - i), patch.column + j, 1,
                   slot + j * patch.stride + i, 1, 0);
  }
  const Grid grid = {patch.stride / tile * ck_ceil_div(patch.columns, tile),
                     tile_warps * warp_size};
  CK_TRY(launch(gpu, transpose_kernel, grid, slot, patch, matrix));
  return check(gpu.base.error, cudaEventRecord(read, card.stream), CK_ERROR_COPY, "uploading rows");
}

} // namespace

ck_status load(ck_backend *backend, const ck_source *source, ck_span span, ck_matrix matrix) {
  const int64_t most_rows = ck_max(run_rows, slot_cells / matrix.columns / tile * tile);
  const int64_t end = span.first + span.count;
  for (int64_t first = span.first; first < end; first += most_rows) {
    Patch patch = {first, ck_min(most_rows, end - first), 0, 0, 0};
    patch.stride = ck_round_up(patch.rows, tile);
    for (; patch.column < matrix.columns; patch.column += patch.columns) {
      patch.columns =
          static_cast<int32_t>(ck_min(slot_cells / patch.stride, matrix.columns - patch.column));
      CK_TRY(send(gpu_of(backend), source, patch, matrix));
    }
  }
  return CK_OK;
}

} // namespace ck
