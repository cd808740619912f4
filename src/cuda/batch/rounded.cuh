// The rounded rows of a row set and the rounded centres of a problem, as they lie in `prepared`.
//
// Lane q of a quad supplies columns 4q to 4q + 3 of each step (filter/layout.cuh), which is one
// 8-byte piece. Pieces are ordered so that a warp's load is contiguous.
#ifndef CK_CUDA_BATCH_ROUNDED_CUH
#define CK_CUDA_BATCH_ROUNDED_CUH

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "core/math/problem.h"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"

#include <cuda_runtime.h>

namespace ck {

// Pointers that were read from memory are generic. Saying where they point gives faster loads, and
// atomic additions that do not wait for a result.
template <class Value> __device__ inline Value *in_global(Value *pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

// Rows that stay in registers are padded to a power of two.
CK_SHARED int32_t batch_steps(int32_t columns) {
  const int32_t steps = (columns + step_columns - 1) / step_columns;
  return steps <= 2 || steps > 8 ? steps : steps <= 4 ? 4 : 8;
}

// The centres in a tile. With twice as many, a warp's scores would not stay in its registers.
constexpr int tile_size = 32;

CK_SHARED int32_t padded_centres(int32_t k) {
  return (k + tile_size - 1) / tile_size * tile_size;
}

// In this order: the pieces, each row's ck_rounded, the frame's origin, and its scale.
struct RoundedSet {
  uint2 *pieces;
  ck_rounded *rounded;
  double *origin;
  int32_t steps;

  __device__ explicit RoundedSet(const ck_row_set &set) : steps(batch_steps(set.columns)) {
    const int64_t rows = ck_round_up(set.rows, 8);
    pieces = in_global(static_cast<uint2 *>(set.prepared));
    rounded = reinterpret_cast<ck_rounded *>(pieces + rows * steps * 4);
    origin = reinterpret_cast<double *>(rounded + rows);
  }

  static int64_t bytes(int32_t rows, int32_t columns) {
    return 8 * (ck_round_up(rows, 8) * (batch_steps(columns) * 4 + 1) + columns + 1);
  }

  __device__ ck_frame frame(const ck_row_set &set) const {
    return ck_frame{origin, origin[set.columns]};
  }

  // A row's first piece. Its other three follow, and those of its next step lie a warp's size on.
  __device__ int32_t first_piece(uint32_t row) const {
    return static_cast<int32_t>((row / 8 * steps * 8 + row % 8) * 4);
  }
};

// The start of a problem's `prepared`. In this order: the pieces, the ck_rounded and the bias of
// each centre. The pieces of centres c and c + 8 are neighbours, so that one load serves two
// instructions.
struct RoundedCentres {
  uint4 *pieces;
  ck_rounded *rounded;
  float *biases;

  __device__ explicit RoundedCentres(const ck_problem &problem) {
    const int32_t capacity = padded_centres(problem.k);
    pieces = in_global(static_cast<uint4 *>(problem.prepared));
    rounded =
        reinterpret_cast<ck_rounded *>(pieces + capacity * batch_steps(problem.set.columns) * 2);
    biases = reinterpret_cast<float *>(rounded + capacity);
  }

  __host__ __device__ static int64_t bytes(int32_t k, int32_t columns) {
    return int64_t{padded_centres(k)} * (batch_steps(columns) * 32 + 12);
  }

  __device__ uint2 &piece(int32_t centre, int32_t column, int32_t steps) const {
    const int32_t step = centre / 16 * steps + column / step_columns;
    const int32_t lane = centre % 8 * 4 + column / 4 % 4;
    return reinterpret_cast<uint2 *>(pieces + step * warp_size + lane)[centre / 8 % 2];
  }
};

// The rest of it: for each row, 16 bytes for a block's lists, and then its nearest centre.
struct RowScratch {
  uint4 *lists;
  int32_t *nearest;

  __device__ explicit RowScratch(const ck_problem &problem) {
    lists = in_global(static_cast<uint4 *>(problem.prepared)) +
            RoundedCentres::bytes(problem.k, problem.set.columns) / sizeof(uint4);
    nearest = reinterpret_cast<int32_t *>(lists + problem.set.rows);
  }

  static int64_t bytes(int32_t rows) {
    return 20 * int64_t{rows};
  }
};

// The rows that one of a set's `parts` blocks owns. Each part starts at a multiple of 32.
struct RowRange {
  int32_t first;
  int32_t end;

  __device__ RowRange(int32_t rows, int32_t parts) {
    const int32_t each = (rows + parts * warp_size - 1) / (parts * warp_size) * warp_size;
    first = min(rows, static_cast<int32_t>(blockIdx.x % parts) * each);
    end = min(rows, first + each);
  }
};

} // namespace ck

#endif
