// Reference distances of arbitrary pairs of rows. Each is summed in double precision and in the
// order of the columns, so that it has the same bits as on the CPU.
#ifndef CK_CUDA_COMMON_EXACT_DISTANCE_CUH
#define CK_CUDA_COMMON_EXACT_DISTANCE_CUH

#include "core/data/matrix.h"
#include "core/math/knn_args.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/warp.cuh"

namespace ck {

constexpr int chunk = 16; // columns
constexpr int pair_warps = 4;
constexpr int pair_threads = pair_warps * warp_size;

// One thread computes the whole distance. `Dot` is as in ck_term().
template <bool Dot = false>
__device__ inline double distance_between(const ck_matrix &a, int64_t row, const ck_matrix &b,
                                          int64_t other) {
  double sum = 0;
  if (ck_is_narrow(&a) || ck_is_narrow(&b)) {
#pragma unroll 1
    for (int64_t j = 0; j < a.columns; j++)
      sum += ck_term(Dot, read<true>(a, row, j), read<true>(b, other, j));
  } else {
#pragma unroll 4
    for (int64_t j = 0; j < a.columns; j++)
      sum += ck_term(Dot, read<false>(a, row, j), read<false>(b, other, j));
  }
  return sum;
}

// The warp's shared memory for the terms: a chunk for each of 32 pairs, or longer chunks
// for fewer pairs. The extra column avoids bank conflicts.
__device__ inline double *warp_terms() {
  __shared__ double terms[pair_warps][warp_size * (chunk + 1)];
  return terms[threadIdx.x / warp_size];
}

// Each of the first `Pairs` lanes names a row and a centre, and gets their distance. All 32 lanes
// must call this; a lane without a pair names any valid one, and ignores the result.
//
// A distance must be summed in order by one lane, but lanes that each read their own row would not
// coalesce. So the warp reads each pair's cells together, at least 128 bytes at a time, and passes
// the terms through shared memory. With fewer pairs the chunks are longer, so fewer reads have to
// wait for each other. With `OneRow` all lanes name the same row, which is then read only once.
template <bool OneRow = false, int Pairs = warp_size, bool Dot = false>
__device__ inline double warp_distances(const ck_matrix &matrix, const ck_matrix &centres,
                                        int32_t row, int32_t centre) {
  constexpr int width = chunk * warp_size / Pairs;
  auto *terms = reinterpret_cast<double(*)[width + 1]>(warp_terms());
  const int32_t columns = matrix.columns;
  const int lane = lane_index();
  if (columns <= chunk / 2 || ck_is_narrow(&matrix) || ck_is_narrow(&centres))
    return distance_between<Dot>(matrix, row, centres, centre);
  // The pair that a lane's ith read belongs to, and its column within the chunk.
  const auto owner = [&](int i) { return i * warp_size / width + lane / width; };
  const auto place = [&](int i) { return i * warp_size % width + lane % width; };
  double sum = 0;
  for (int32_t first = 0; first < columns; first += width) {
    double own_terms[chunk];
#pragma unroll
    for (int i = 0; i < chunk; i++) {
      const int32_t j = min(first + place(i), columns - 1);
      const int32_t own_row = OneRow ? row : __shfl_sync(full_mask, row, owner(i));
      own_terms[i] = ck_term(
          Dot, read_in_column(matrix.values + j, own_row, columns),
          read_in_column(centres.values + j, __shfl_sync(full_mask, centre, owner(i)), columns));
    }
#pragma unroll
    for (int i = 0; i < chunk; i++)
      terms[owner(i)][place(i)] = first + place(i) < columns ? own_terms[i] : 0;
    __syncwarp();
#pragma unroll 16
    for (int i = 0; i < width; i++)
      sum += terms[lane % Pairs][i];
    __syncwarp();
  }
  return sum;
}

} // namespace ck

#endif
