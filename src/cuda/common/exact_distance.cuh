// Reference distances of arbitrary pairs of rows. Each is summed in double precision and in the
// order of the columns, so that it has the same bits as on the CPU.
#ifndef CK_CUDA_COMMON_EXACT_DISTANCE_CUH
#define CK_CUDA_COMMON_EXACT_DISTANCE_CUH

#include "core/data/matrix.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/warp.cuh"

namespace ck {

constexpr int chunk = 16; // columns
constexpr int pair_warps = 4;
constexpr int pair_threads = pair_warps * warp_size;

// One thread computes the whole distance. `b` may be narrow only if `a` is.
__device__ inline double distance_between(const ck_matrix &a, int64_t row, const ck_matrix &b,
                                          int64_t other) {
  double sum = 0;
  const auto add = [&](double gap) { sum += gap * gap; };
  if (ck_is_narrow(&a)) {
#pragma unroll 1
    for (int64_t j = 0; j < a.columns; j++)
      add(read<true>(a, row, j) - read<true>(b, other, j));
  } else {
#pragma unroll 4
    for (int64_t j = 0; j < a.columns; j++)
      add(read<false>(a, row, j) - read<false>(b, other, j));
  }
  return sum;
}

// The warp's shared memory for squared differences: a chunk for each of 32 pairs, or longer chunks
// for fewer pairs. The extra column avoids bank conflicts.
__device__ inline double *warp_squares() {
  __shared__ double squares[pair_warps][warp_size * (chunk + 1)];
  return squares[threadIdx.x / warp_size];
}

// Each of the first `Pairs` lanes names a row and a centre, and gets their distance. All 32 lanes
// must call this; a lane without a pair names any valid one, and ignores the result.
//
// A distance must be summed in order by one lane, but lanes that each read their own row would not
// coalesce. So the warp reads each pair's cells together, at least 128 bytes at a time, and passes
// the squares through shared memory. With fewer pairs the chunks are longer, so fewer reads have to
// wait for each other. With `OneRow` all lanes name the same row, which is then read only once.
template <bool OneRow = false, int Pairs = warp_size>
__device__ inline double warp_distances(const ck_matrix &matrix, const ck_matrix &centres,
                                        int32_t row, int32_t centre) {
  constexpr int width = chunk * warp_size / Pairs;
  auto *squares = reinterpret_cast<double(*)[width + 1]>(warp_squares());
  const int32_t columns = matrix.columns;
  const int lane = lane_index();
  if (columns <= chunk / 2 || ck_is_narrow(&matrix))
    return distance_between(matrix, row, centres, centre);
  // The pair that a lane's ith read belongs to, and its column within the chunk.
  const auto owner = [&](int i) { return i * warp_size / width + lane / width; };
  const auto place = [&](int i) { return i * warp_size % width + lane % width; };
  double sum = 0;
  for (int32_t first = 0; first < columns; first += width) {
    double gaps[chunk];
#pragma unroll
    for (int i = 0; i < chunk; i++) {
      const int32_t j = min(first + place(i), columns - 1);
      const int32_t own_row = OneRow ? row : __shfl_sync(full_mask, row, owner(i));
      gaps[i] =
          read_in_column(matrix.values + j, own_row, columns) -
          read_in_column(centres.values + j, __shfl_sync(full_mask, centre, owner(i)), columns);
    }
#pragma unroll
    for (int i = 0; i < chunk; i++)
      squares[owner(i)][place(i)] = first + place(i) < columns ? gaps[i] * gaps[i] : 0;
    __syncwarp();
#pragma unroll 16
    for (int i = 0; i < width; i++)
      sum += squares[lane % Pairs][i];
    __syncwarp();
  }
  return sum;
}

} // namespace ck

#endif
