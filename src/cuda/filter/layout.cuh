// The layout of the filter's operands in memory, chosen so that threads load them 16 bytes at a
// time.
//
// One mma instruction multiplies a step of 16 columns. Four neighbouring lanes, a quad, share a
// row, and each supplies four of its columns. A dot product does not depend on which four, as long
// as rows and centres agree. So lane q of a quad loads columns 8q to 8q + 7 of every 32: the first
// four for one step and the rest for the next. Rows of up to 16 columns have a single step, for
// which lane q loads columns 4q to 4q + 3.
//
// The instructions for 8-bit integers arrange their bytes in the same way. So those have this
// layout too, with two neighbouring columns in the place of one.
#ifndef CK_CUDA_FILTER_LAYOUT_CUH
#define CK_CUDA_FILTER_LAYOUT_CUH

#include "core/math/error_bound.h"

#include <cuda_runtime.h>

namespace ck {

constexpr int step_columns = 16;

// The bits of a half, or two 8-bit integers.
using Cell = uint16_t;

// A centre that a filter has not ruled out for a row.
struct alignas(8) Candidate {
  float score;
  int32_t position;
};

// Cells are clamped to [-box, box], which half precision can hold.
constexpr double box = 0x1p15;

// The smallest normal half. Smaller cells are flushed to zero.
constexpr double floor_cell = 0x1p-14;

// What a filter kernel reads. Centres are stored by position: `order` is null, or gives the centre
// at each position, and the positions from k on pad the last tile.
struct Operands {
  Cell *rows;
  ck_rounded *rounded_rows;
  Cell *tiles; // the centres' cells
  float *biases;
  ck_rounded *rounded_centres; // by position
  ck_rounded *worst;           // the largest squared norm and residual of any centre
  ck_rounded *next_worst;      // zeroed by set_centres(), whose next call swaps it with `worst`
  const int32_t *order;
  int32_t steps;
  int32_t tile_centres;
  int32_t k;
  ck_filter filter; // without `worst`, which only the device knows: see filter_of()
};

__device__ inline ck_filter filter_of(const Operands &operands) {
  ck_filter filter = operands.filter;
  filter.worst = *operands.worst;
  return filter;
}

// Whether a limit on the score rules out at least the centres that pad a tile. NaN does not.
__device__ inline bool is_usable(float limit) {
  return limit < CK_PADDING_SCORE / 2;
}

// The steps that a row is padded to: one, or an even number. WideRows always needs an even number.
inline int32_t steps_for(int32_t columns, bool wide_rows) {
  return columns <= step_columns && !wide_rows ? 1 : 2 * ((columns + 31) / 32);
}

// The same for 8-bit cells. Their number of steps is always even.
inline int32_t int8_steps_for(int32_t columns) {
  return steps_for((columns + 1) / 2, true);
}

// The index of a cell in Operands::rows. Rows that stay in registers lie one after the other, which
// suits reading them by a list. Wide rows are read again for every tile, so they lie in groups of
// eight rows by 32 columns, and a warp reads 512 adjacent bytes.
__device__ inline int64_t row_cell(int64_t row, int32_t column, int32_t steps, bool wide_rows) {
  if (!wide_rows)
    return row * steps * step_columns + column;
  return ((row / 8 * (steps / 2) + column / 32) * 8 + row % 8) * 32 + column % 32;
}

// The index of a cell in Operands::tiles. Cells are ordered by tile, then by step, then by groups
// of eight centres. A group's step is two 8 x 8 matrices, as both ldmatrix and wgmma read them. The
// first has the first two of each lane's four columns, and the second has the other two.
__device__ inline int64_t centre_cell(int32_t position, int32_t column, int32_t steps,
                                      int32_t tile_centres) {
  const int32_t step = steps == 1 ? 0 : column / 32 * 2 + column / 4 % 2;
  const int32_t quad_lane = steps == 1 ? column / 4 : column / 8 % 4;
  const int64_t tile_step = int64_t{position / tile_centres} * steps + step;
  const int64_t eight = tile_step * (tile_centres / 8) + position % tile_centres / 8;
  return ((eight * 2 + column / 2 % 2) * 8 + position % 8) * 8 + quad_lane * 2 + column % 2;
}

// The index in Operands::biases of a centre's bias, |c|^2 / 2, which is repeated two floats later.
// The biases of two neighbouring centres then load as one accumulator fragment of mma.sync. With
// 8-bit cells, the centre's scale takes the place of the repeat.
__device__ inline int64_t bias_cell(int32_t position) {
  return int64_t{position / 2} * 4 + position % 2;
}

} // namespace ck

#endif
