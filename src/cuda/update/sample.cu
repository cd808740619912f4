// Draws rows from an urn.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "cuda/common/state.cuh"

#include <cub/device/device_scan.cuh>

namespace ck {
namespace {

struct Totals {
  double largest;
  double mass;
};

// Masses are not negative, so they order as their bits do.
__global__ void largest_kernel(ck_sampler sampler, Totals *totals) {
  double largest = 0;
  for (int64_t row = thread_index(); row < sampler.rows; row += thread_count())
    largest = fmax(largest, ck_sampling_weight(&sampler, row));
  largest = max_lanes(largest);
  if (lane_index() == 0 && largest > __ldcg(&totals->largest))
    atomicMax(as_atomic(&totals->largest), ck_bits(largest));
}

// A warp owns one of the urn's blocks.
__global__ void tickets_kernel(ck_sampler sampler, const Totals *totals, int64_t *tickets) {
  const int32_t shift = ck_int_weight_shift(&sampler, totals->largest);
  for (int64_t block = thread_index() / warp_size; block * CK_SAMPLER_BLOCK < sampler.rows;
       block += thread_count() / warp_size) {
    const int64_t end = ck_min((block + 1) * CK_SAMPLER_BLOCK, sampler.rows);
    int64_t sum = 0;
    for (int64_t row = block * CK_SAMPLER_BLOCK + lane_index(); row < end; row += warp_size)
      sum += ck_int_weight(&sampler, shift, row);
    sum = sum_lanes(sum);
    if (lane_index() == 0)
      tickets[block] = sum;
  }
}

__global__ void holders_kernel(ck_sampler sampler, const int64_t *running, ck_random random,
                               int64_t count, int32_t *rows, Totals *totals) {
  const int32_t shift = ck_int_weight_shift(&sampler, totals->largest);
  const int64_t tickets = running[ck_ceil_div(sampler.rows, CK_SAMPLER_BLOCK) - 1];
  if (thread_index() == 0)
    totals->mass = ck_scale(static_cast<double>(tickets), -shift);
  for (int64_t i = thread_index(); tickets > 0 && i < count; i += thread_count())
    rows[i] = ck_sampler_draw(&sampler, shift, running, ck_random_at(random, i));
}

ck_status draw_rows(ck_scope *scope, ck_sampler sampler, ck_random random, int64_t count,
                    int32_t *rows, double *total) {
  ck_backend *backend = scope->backend;
  const Gpu &gpu = gpu_of(backend);
  const auto blocks = static_cast<int32_t>(ck_ceil_div(sampler.rows, CK_SAMPLER_BLOCK));
  Totals *totals = CK_ALLOC(scope, Totals, 1);
  int64_t *running = CK_ALLOC(scope, int64_t, blocks);
  size_t bytes = 0;
  const auto scan = [&](void *room) {
    return check(backend->error,
                 cub::DeviceScan::InclusiveSum(room, bytes, running, running, blocks, gpu.stream()),
                 CK_ERROR_RUNTIME, "drawing rows");
  };
  CK_TRY(scan(nullptr));
  char *room = CK_ALLOC(scope, char, static_cast<int64_t>(bytes));
  CK_TRY(ck_scope_check(scope));
  CK_TRY(fill(backend, totals, 0, sizeof(Totals)));
  CK_TRY(launch(gpu, largest_kernel, grid_for(gpu, sampler.rows / 4), sampler, totals));
  CK_TRY(launch(gpu, tickets_kernel, grid_for(gpu, int64_t{blocks} * warp_size), sampler, totals,
                running));
  CK_TRY(scan(room));
  CK_TRY(launch(gpu, holders_kernel, grid_for(gpu, count, 64), sampler, running, random, count,
                rows, totals));
  return download(backend, total, &totals->mass, sizeof *total);
}

} // namespace

ck_status sample(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                 int32_t *rows, double *total) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, draw_rows(&scope, sampler, random, count, rows, total));
}

} // namespace ck
