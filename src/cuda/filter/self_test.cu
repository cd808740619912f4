// Runs one step of the filter's product on terms that round as badly as they can, and compares each
// score with its value in double precision. Between steps a score is an ordinary float, so the
// error of a longer product is the sum of such errors.
//
// Tensor cores align all terms with the largest, and drop the bits below some place. They lose the
// most when one term is a power of two and the others consist of ones that lie just below that
// place. The place is unknown, so the cases try each one. They also try the large term in each
// column and as the running sum, both signs, terms that cancel, and both ends of the range of half
// precision. Random cases are added for hardware that works in some other way.
#include "cuda/filter/self_test.cuh"

#include "core/base/status.h"
#include "core/math/rng.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mainloop.cuh"
#include "cuda/filter/mma.cuh"
#include "cuda/filter/tile_config.cuh"
#include "cuda/gpu.h"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/runtime.cuh"

#include <cuda_fp16.h>

#include <atomic>

namespace ck {
namespace {

template <bool Wgmma> using OneStep = TileConfig<1, 64, 4, 1, 1, false, Wgmma>;

constexpr int test_rows = 2048;
constexpr int large_exponent = 14; // of a row's large cell

// The largest half below 2^exponent, which has eleven ones.
__device__ inline float ones_below(int exponent) {
  return ldexpf(1 - 0x1p-11F, exponent);
}

__device__ inline uint32_t random_bits(uint64_t seed, int32_t vector, int32_t column) {
  return static_cast<uint32_t>(ck_random_at(ck_random{seed}, vector * step_columns + column));
}

// A half of either sign, from 2^lowest to below 2^(lowest + binades).
__device__ inline float random_cell(uint32_t bits, int lowest, int binades) {
  return ldexpf((bits & 1024 ? -1.0F : 1.0F) * (1024 + bits % 1024),
                lowest - 10 + (bits >> 11) % binades);
}

// A row has its large cell in one of the 16 columns or in none, with either sign. Its other cells
// lie from 12 to 27 bits below that: all equally far in the first 544 rows, and each at a random
// depth in the next 544. The remaining rows are random.
__device__ inline float row_value(int32_t row, int32_t column) {
  constexpr int layouts = 2 * (step_columns + 1);
  constexpr int depths = 16;
  const uint32_t bits = random_bits(1, row, column);
  if (row >= 2 * depths * layouts)
    return row % 2 == 0 ? random_cell(bits, -14, 29) : random_cell(bits, 0, 2);
  if (column == row % layouts / 2)
    return ldexpf(row % 2 == 0 ? 1 : -1, large_exponent);
  return ones_below(large_exponent - 12 - (row < depths * layouts ? row / layouts : bits % depths));
}

// The first centres have equal cells: a power of two of either sign, at an end of the range of half
// precision or in its middle. The others are random.
constexpr int regular_centres = 18;

__device__ inline float centre_value(int32_t centre, int32_t column) {
  if (centre < regular_centres)
    return ldexpf(centre % 2 == 0 ? 1 : -1, centre / 2 % 3 == 0 ? -14 : 15 * (centre / 2 % 3 - 1));
  const uint32_t bits = random_bits(2, centre, column);
  return centre % 2 == 0 ? random_cell(bits, -14, 29) : random_cell(bits, 0, 2);
}

// The running sum before the step. For a regular centre it is 0, or the product with a row's large
// cell, or the negative of that.
__device__ inline float bias_value(int32_t centre) {
  if (centre < regular_centres)
    return ldexpf((centre / 6 - 1) * centre_value(centre, 0), large_exponent);
  const uint32_t bits = random_bits(3, centre, 0);
  return ldexpf(static_cast<int32_t>(bits), static_cast<int>(bits % 48) - 52);
}

// The error of a score, as a share of the sum of the magnitudes of its terms, rounded up.
__device__ inline __noinline__ float
relative_error(float score, const __half *row, const __half *tile, int32_t centre, float bias) {
  double sum = bias;
  double magnitude = fabsf(bias);
  for (int32_t column = 0; column < step_columns; column++) {
    const float product =
        __half2float(row[column]) *
        __half2float(tile[centre_cell(centre, column, 1, OneStep<false>::centres)]);
    sum += product;
    magnitude += fabsf(product);
  }
  return isfinite(score) ? __double2float_ru(fabs(score - sum) / magnitude) : INFINITY;
}

// For mma.sync and for wgmma, the largest relative error so far.
__device__ float worst_errors[2];

// A block owns 128 rows and has all 64 centres. Its threads hold cells and scores as in the
// filter's main loop, whose functions do the multiplying.
template <class Config> __device__ inline void self_test_block() {
  __shared__ __align__(128) uint4 stage[Config::stage_pieces];
  __shared__ __align__(8) __half rows[Config::threads][step_columns];
  auto *tile = reinterpret_cast<__half *>(stage);
  auto *biases = reinterpret_cast<float *>(stage + Config::bias_offset);
  const auto own = static_cast<int32_t>(threadIdx.x);
#pragma unroll 1
  for (int32_t column = 0; column < step_columns; column++) {
    rows[own][column] = __float2half(row_value(static_cast<int32_t>(thread_index()), column));
    if (own < Config::centres)
      tile[centre_cell(own, column, 1, Config::centres)] = __float2half(centre_value(own, column));
  }
  if (own < Config::centres)
    biases[bias_cell(own)] = biases[bias_cell(own) + 2] = bias_value(own);
  if constexpr (Config::wgmma)
    fence_async_proxy();
  __syncthreads();

  const auto row = [&](int r) { return rows[from_owner(own, r)]; };
  uint4 cells[4];
#pragma unroll
  for (int r = 0; r < 4; r++) {
    const uint2 four = reinterpret_cast<const uint2 *>(row(r))[lane_index() % 4];
    cells[r] = make_uint4(four.x, four.y, 0, 0);
  }
  Fragments fragments = arrange(cells, 0);
  Scores<Config> scores(stage + Config::bias_offset);
  fence_scores(scores);
  multiply_pair(scores, fragments, stage, 0);
  if constexpr (Config::wgmma)
    wgmma::wait<0>();
  fence_scores(scores);

  float worst = 0;
#pragma unroll
  for (int i = 0; i < 4 * Scores<Config>::per_row; i++) {
    const int32_t centre = Scores<Config>::position(0, i / 4);
    worst = fmaxf(worst, relative_error(scores.at(i % 4, i / 4), row(i % 4), tile, centre,
                                        biases[bias_cell(centre)]));
  }
  atomic_max_float(&worst_errors[Config::wgmma], worst);
}

// self_test_block() says what a block and a thread own.
template <class Config> __global__ void __launch_bounds__(Config::threads) self_test_kernel() {
  if constexpr (Config::compiled)
    self_test_block<Config>();
  else
    __trap();
}

// Shards that start together may each run the kernel, and get the same result. Some of the sums do
// not fit a float, so a measured error is never 0.
template <class Config> ck_status measure(Gpu &gpu, double *error) {
  static std::atomic<float> measured[max_devices];
  std::atomic<float> &known = measured[gpu.guard.device->index];
  if (known == 0) {
    float errors[2];
    CK_TRY(
        launch(gpu, self_test_kernel<Config>, Grid{test_rows / Config::threads, Config::threads}));
    CK_TRY(download_variable(gpu, &errors, worst_errors));
    known = errors[Config::wgmma] > 0 ? errors[Config::wgmma] : INFINITY;
  }
  *error = fmax(*error, known.load());
  return CK_OK;
}

} // namespace

// Products of halves are exact in single precision, so only the additions round. Hopper adds the 16
// products of a step and the running sum with two spare bits, and truncates. That loses at most 21
// * 2^-25 of the sum of their magnitudes (arXiv 2512.07004), and we allow 32 * 2^-25. Other GPUs
// add in smaller blocks with fewer spare bits, and we allow them 128 * 2^-25.
float step_allowance(const Gpu &gpu) {
  return gpu.allowance_share * (gpu.description().major == 9 ? 0x1p-20F : 0x1p-18F);
}

// Where the filter has wgmma, it still uses mma.sync for few columns and for few centres.
ck_status self_test(Gpu &gpu, ck_gpu_rounding *rounding) {
  *rounding = ck_gpu_rounding{0, step_allowance(gpu), false};
  CK_TRY(measure<OneStep<false>>(gpu, &rounding->error));
  if (gpu.wgmma)
    CK_TRY(measure<OneStep<true>>(gpu, &rounding->error));
  rounding->passed = rounding->error <= rounding->allowance;
  return CK_OK;
}

} // namespace ck
