// Reference distances of arbitrary pairs of rows, a warp's worth at a time.
#ifndef CK_PAIRS_CUH
#define CK_PAIRS_CUH

#include "state.cuh"

namespace ck {

constexpr int chunk = 16; // columns
constexpr int pair_warps = 4;
constexpr int pair_threads = pair_warps * warp_size;

// By one thread. `b` is narrow only if `a` is.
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

// The distance of each lane's pair, where a lane without one names any. A distance is summed in
// order by its own lane, but half a warp reads each pair's chunk, so that reads are 128 bytes wide.
// With `OneRow` all lanes name the same row, which is then read once.
template <bool OneRow = false>
__device__ inline double warp_distances(const ck_matrix &matrix, const ck_matrix &centres,
                                        int32_t row, int32_t centre) {
  __shared__ double all_squares[pair_warps][warp_size][chunk + 1];
  auto &squares = all_squares[threadIdx.x / warp_size];
  const int64_t columns = matrix.columns;
  const int lane = lane_index();
  if (columns <= chunk / 2 || ck_is_narrow(&matrix))
    return distance_between(matrix, row, centres, centre);
  double sum = 0;
  for (int64_t first = 0; first < columns; first += chunk) {
    const int64_t j = ck_min(first + lane % chunk, columns - 1);
    double gaps[warp_size / 2];
#pragma unroll
    for (int i = 0; i < warp_size / 2; i++) {
      const int owner = 2 * i + lane / chunk;
      gaps[i] =
          __ldg(matrix.values + (OneRow ? row : __shfl_sync(all_lanes, row, owner)) * columns + j) -
          __ldg(centres.values + __shfl_sync(all_lanes, centre, owner) * columns + j);
    }
    const bool is_column = first + lane % chunk < columns;
#pragma unroll
    for (int i = 0; i < warp_size / 2; i++)
      squares[2 * i + lane / chunk][lane % chunk] = is_column ? gaps[i] * gaps[i] : 0;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < chunk; i++)
      sum += squares[lane][i];
    __syncwarp();
  }
  return sum;
}

} // namespace ck

#endif
