// Reference distances between a problem's rows and the centres of its step.
#ifndef CK_CUDA_BATCH_DISTANCES_CUH
#define CK_CUDA_BATCH_DISTANCES_CUH

#include "core/math/problem.h"
#include "cuda/batch/rounded.cuh"
#include "cuda/common/warp.cuh"

namespace ck {

// The columns that a warp reads at a time, and the dynamic shared memory that it needs for them.
// The extra column avoids bank conflicts.
constexpr int distance_chunk = 8;
constexpr int distance_bytes = warp_size * (distance_chunk + 1) * sizeof(double);

// Each lane names a row and a centre, or -1 for none, and gets their distance. All 32 lanes must
// call this. As in common/exact_distance.cuh, the warp reads each pair's cells together, and passes
// the terms to the lane that sums them. But the centres may not come through the read-only cache,
// since the same kernel writes them.
static __device__ __noinline__ double pair_distance(const ck_problem &problem, int32_t row,
                                                    int32_t centre) {
  extern __shared__ double all_terms[][warp_size][distance_chunk + 1];
  auto &terms = all_terms[threadIdx.x / warp_size];
  const int32_t columns = problem.set.columns;
  const double *cells = in_global(problem.set.cells);
  const double *centres = in_global(problem.state.step.centres);
  double sum = 0;
  if (columns <= 4) {
    for (int32_t j = 0; centre >= 0 && j < columns; j++) {
      const double difference = cells[row * columns + j] - centres[centre * columns + j];
      sum += difference * difference;
    }
    return sum;
  }
  constexpr int pairs_at_once = warp_size / distance_chunk;
  const int place = lane_index() % distance_chunk;
  const int first_pair = lane_index() / distance_chunk;
  int32_t rows_at[distance_chunk];
  int32_t centres_at[distance_chunk];
#pragma unroll
  for (int i = 0; i < distance_chunk; i++) {
    rows_at[i] = __shfl_sync(full_mask, row * columns, first_pair + i * pairs_at_once);
    centres_at[i] = __shfl_sync(full_mask, centre * columns, first_pair + i * pairs_at_once);
  }
  for (int32_t j = place; j - place < columns; j += distance_chunk) {
    double differences[distance_chunk];
#pragma unroll
    for (int i = 0; i < distance_chunk; i++) {
      const bool is_cell = centres_at[i] >= 0 && j < columns;
      differences[i] =
          (is_cell ? cells[rows_at[i] + j] : 0) - (is_cell ? centres[centres_at[i] + j] : 0);
    }
#pragma unroll
    for (int i = 0; i < distance_chunk; i++)
      terms[first_pair + i * pairs_at_once][place] = differences[i] * differences[i];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < distance_chunk; i++)
      sum += terms[lane_index()][i];
    __syncwarp();
  }
  return sum;
}

} // namespace ck

#endif
