// Where rounded cells lie, so that the tensor cores' operands load in 16-byte pieces.
//
// One mma takes a step of 16 columns, of which each lane of a quad supplies four. A dot product
// does not care which four, as long as rows and centres agree. So lane q takes columns 8q to 8q + 7
// of every 32, the first four for one step and the rest for the next. Up to 16 columns there is a
// single step, and it takes columns 4q to 4q + 3.
#ifndef CK_CUDA_FILTER_LAYOUT_CUH
#define CK_CUDA_FILTER_LAYOUT_CUH

#include "core/math/error_bound.h"

#include <cuda_fp16.h>

namespace ck {

constexpr int step_columns = 16;

// Cells are clamped to this size.
constexpr double box = 0x1p15;

// Rounded rows and centres, in the order in which the filter's threads read them (layout.cuh).
struct Operands {
  __half *rows;
  ck_rounded *rounded_rows;
  __half *tiles;
  float *biases;
  ck_rounded *rounded_centres; // by position
  ck_rounded *worst;
  ck_rounded *next_worst; // cleared for the next centres, when the two change places
  const int32_t *order;
  int32_t steps;
  int32_t tile_centres;
  int32_t k;
  ck_filter filter; // but for `worst`
};

__device__ inline ck_filter filter_of(const Operands &operands) {
  ck_filter filter = operands.filter;
  filter.worst = *operands.worst;
  return filter;
}

// The streamed kernel takes steps only in pairs.
inline int32_t steps_for(int32_t columns, bool wide_rows) {
  return columns <= step_columns && !wide_rows ? 1 : 2 * ((columns + 31) / 32);
}

// Held rows lie one after the other, which suits picking them from a list. Streamed rows are read
// over and over, so they go in eights, 32 columns at a time, and a warp reads 512 bytes in a row.
__device__ inline int64_t row_cell(int64_t row, int32_t column, int32_t steps, bool wide_rows) {
  if (!wide_rows)
    return row * steps * step_columns + column;
  return ((row / 8 * (steps / 2) + column / 32) * 8 + row % 8) * 32 + column % 32;
}

// Centres go by tile, step and eights, as two 8 x 8 matrices, which ldmatrix and wgmma both read.
// The first holds the first two of each lane's four columns, and the second the others.
__device__ inline int64_t centre_cell(int32_t position, int32_t column, int32_t steps,
                                      int32_t tile_centres) {
  const int32_t step = steps == 1 ? 0 : column / 32 * 2 + column / 4 % 2;
  const int32_t quad_lane = steps == 1 ? column / 4 : column / 8 % 4;
  const int64_t tile_step = int64_t{position / tile_centres} * steps + step;
  const int64_t eight = tile_step * (tile_centres / 8) + position % tile_centres / 8;
  return ((eight * 2 + column / 2 % 2) * 8 + position % 8) * 8 + quad_lane * 2 + column % 2;
}

// A pair of centres' |c|^2 / 2 is stored twice over, which is how mma.sync takes its addend.
__device__ inline int64_t bias_cell(int32_t position) {
  return int64_t{position / 2} * 4 + position % 2;
}

} // namespace ck

#endif
