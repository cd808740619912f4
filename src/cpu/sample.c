// Draws rows in proportion to their sampling weights (math/weighted_sample.h).
#include "cpu/sample.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "cpu/state.h"

ck_status ck_cpu_sample(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                        int32_t *rows, double *total) {
  const int32_t threads = ck_cpu_threads(backend, sampler.rows + count * CK_SAMPLER_BLOCK, 2);
  const int32_t shift = ck_int_weight_shift(&sampler, ck_max_sampling_weight(&sampler, threads));
  ck_arena arena = {0};
  int64_t *running =
      ck_arena_alloc(&arena, ck_ceil_div(sampler.rows, CK_SAMPLER_BLOCK), sizeof *running);
  CK_TRY(ck_arena_check(&arena, backend->error));
  *total = ck_scale((double)ck_sampler_totals(&sampler, shift, threads, running), -shift);
  const int64_t draws = *total > 0 ? count : 0;
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < draws; i++)
    rows[i] = ck_sampler_draw(&sampler, shift, running, ck_random_at(random, i));
  ck_arena_release(&arena);
  return CK_OK;
}
