// Reads and writes the filter's operands (layout.cuh) outside its main loop. A piece is eight
// neighbouring columns in half precision.
#ifndef CK_CUDA_FILTER_PIECES_CUH
#define CK_CUDA_FILTER_PIECES_CUH

#include "cuda/filter/layout.cuh"

#include <cuda_fp16.h>

namespace ck {

constexpr int piece_columns = 8;

__host__ __device__ inline int32_t pieces_of(int32_t steps) {
  return steps * (step_columns / piece_columns);
}

struct Widened {
  float cells[piece_columns];
};

__device__ inline Widened widen(uint4 piece) {
  const auto *halves = reinterpret_cast<const __half *>(&piece);
  Widened values;
#pragma unroll
  for (int j = 0; j < piece_columns; j++)
    values.cells[j] = __half2float(halves[j]);
  return values;
}

__device__ inline uint4 row_piece(const Cell *rows, int64_t row, int32_t piece, int32_t steps,
                                  bool wide_rows) {
  return __ldg(reinterpret_cast<const uint4 *>(
      rows + row_cell(row, piece * piece_columns, steps, wide_rows)));
}

// Two neighbouring cells of a centre, from an even column on.
__device__ inline uint32_t &two_cells(const Operands &operands, int32_t position, int32_t column) {
  return *reinterpret_cast<uint32_t *>(
      operands.tiles + centre_cell(position, column, operands.steps, operands.tile_centres));
}

__device__ inline uint4 centre_piece(const Operands &in, int32_t position, int32_t piece) {
  const auto two = [&](int j) { return two_cells(in, position, piece * piece_columns + j); };
  return make_uint4(two(0), two(2), two(4), two(6));
}

// These two store four cells, from a column that is a multiple of four.
__device__ inline void store_in_row(Cell *rows, int64_t row, int32_t column, int32_t steps,
                                    bool wide_rows, uint2 cells) {
  *reinterpret_cast<uint2 *>(rows + row_cell(row, column, steps, wide_rows)) = cells;
}

__device__ inline void store_in_centre(const Operands &out, int32_t position, int32_t column,
                                       uint2 cells) {
  two_cells(out, position, column) = cells.x;
  two_cells(out, position, column + 2) = cells.y;
}

} // namespace ck

#endif
