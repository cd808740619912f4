// Draws rows in proportion to their sampling weights (core/math/weighted_sample.h): finds the
// largest weight, sums the integer weights of each block of rows, takes prefix sums, and searches
// them.
#include "cuda/update/sample.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/runtime/error.cuh"

#include <cub/device/device_scan.cuh>

namespace ck {
namespace {

struct Totals {
  double max_weight;
  double total;
};

// A thread owns one row at a time. Weights are not negative, so they order as their bits do.
__global__ void max_weight_kernel(ck_sampler sampler, Totals *totals) {
  double max_weight = 0;
  for (int64_t row = thread_index(); row < sampler.rows; row += thread_count())
    max_weight = fmax(max_weight, ck_sampling_weight(&sampler, row));
  max_weight = warp_max(max_weight);
  if (lane_index() == 0 && max_weight > __ldcg(&totals->max_weight))
    atomicMax(as_atomic(&totals->max_weight), ck_bits(max_weight));
}

// A warp owns one of the sampler's blocks of rows at a time, and sums their integer weights.
__global__ void block_weights_kernel(ck_sampler sampler, const Totals *totals,
                                     int64_t *block_weights) {
  const int32_t shift = ck_int_weight_shift(&sampler, totals->max_weight);
  for (int64_t block = thread_index() / warp_size; block * CK_SAMPLER_BLOCK < sampler.rows;
       block += thread_count() / warp_size) {
    const int64_t end = ck_min((block + 1) * CK_SAMPLER_BLOCK, sampler.rows);
    int64_t sum = 0;
    for (int64_t row = block * CK_SAMPLER_BLOCK + lane_index(); row < end; row += warp_size)
      sum += ck_int_weight(&sampler, shift, row);
    sum = warp_sum(sum);
    if (lane_index() == 0)
      block_weights[block] = sum;
  }
}

// A thread owns one draw at a time.
__global__ void draw_kernel(ck_sampler sampler, const int64_t *running, ck_random random,
                            ck_span draws, int32_t *rows, Totals *totals) {
  const int32_t shift = ck_int_weight_shift(&sampler, totals->max_weight);
  const int64_t total_weight = running[ck_ceil_div(sampler.rows, CK_SAMPLER_BLOCK) - 1];
  if (thread_index() == 0)
    totals->total = ck_scale(static_cast<double>(total_weight), -shift);
  for (int64_t i = draws.first + thread_index(); total_weight > 0 && i < draws.first + draws.count;
       i += thread_count())
    rows[i] = ck_sampler_draw(&sampler, shift, running, ck_random_at(random, i));
}

ck_status draw_rows(ck_scope *scope, ck_sampler sampler, ck_random random, int64_t count,
                    int32_t *rows, double *total) {
  ck_backend *backend = scope->backend;
  Gpu &gpu = gpu_of(backend);
  const auto blocks = static_cast<int32_t>(ck_ceil_div(sampler.rows, CK_SAMPLER_BLOCK));
  Totals *totals = CK_ALLOC(scope, Totals, 1);
  int64_t *running = CK_ALLOC(scope, int64_t, blocks);
  size_t bytes = 0;
  const auto scan = [&](void *temp_storage) {
    return check(
        backend->error,
        cub::DeviceScan::InclusiveSum(temp_storage, bytes, running, running, blocks, gpu.stream()),
        CK_ERROR_RUNTIME, "drawing rows");
  };
  CK_TRY(scan(nullptr));
  char *temp_storage = CK_ALLOC(scope, char, static_cast<int64_t>(bytes));
  CK_TRY(ck_scope_check(scope));
  CK_TRY(fill(backend, totals, 0, sizeof(Totals)));
  CK_TRY(launch(gpu, max_weight_kernel, grid_for(gpu, sampler.rows / 4), sampler, totals));
  CK_TRY(launch(gpu, block_weights_kernel, grid_for(gpu, int64_t{blocks} * warp_size), sampler,
                totals, running));
  CK_TRY(scan(temp_storage));
  // A draw weighs a block of rows again. The kernel also sets the total, so it runs for no draws
  // too.
  const double cycles = 4 * CK_SAMPLER_BLOCK / double_rate(gpu);
  CK_TRY(for_each_launch(gpu, ck_max(count, 1), cycles, 64, [&](ck_span draws) {
    draws.count = ck_min(draws.count, count);
    return launch(gpu, draw_kernel, grid_for(gpu, draws.count, 64), sampler, running, random, draws,
                  rows, totals);
  }));
  return download(backend, total, &totals->total, sizeof *total);
}

} // namespace

ck_status sample(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                 int32_t *rows, double *total) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, draw_rows(&scope, sampler, random, count, rows, total));
}

} // namespace ck
