// Draws rows from an urn.
#include "cpu/state.h"

#include "core/math/weighted_sample.h"

ck_status ck_cpu_draw(ck_backend *backend, ck_urn urn, ck_random random, int64_t count,
                      int32_t *rows, double *total) {
  const int32_t threads = ck_cpu_threads(backend, urn.rows + count * CK_URN_BLOCK, 2);
  const int32_t shift = ck_ticket_shift(&urn, ck_largest_mass(&urn, threads));
  ck_arena arena = {0};
  int64_t *running = ck_arena_take(&arena, ck_ceil_div(urn.rows, CK_URN_BLOCK), sizeof *running);
  CK_TRY(ck_arena_check(&arena, backend->error));
  *total = ck_scale((double)ck_count_tickets(&urn, shift, threads, running), -shift);
  const int64_t draws = *total > 0 ? count : 0;
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < draws; i++)
    rows[i] = ck_ticket_holder(&urn, shift, running, ck_random_at(random, i));
  ck_arena_release(&arena);
  return CK_OK;
}
