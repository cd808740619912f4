// Draws rows from an urn.
#include "state.h"

static double largest_mass(const ck_urn *urn, int32_t threads) {
  double largest = 0;
  (void)threads;
  CK_OMP(parallel for reduction(max : largest) num_threads(threads))
  for (int64_t row = 0; row < urn->rows; row++) {
    const double mass = ck_mass(urn, row);
    largest = mass > largest ? mass : largest;
  }
  return largest;
}

ck_status ck_cpu_draw(ck_backend *backend, ck_urn urn, ck_random random, int64_t count,
                      int32_t *rows, double *total) {
  const int64_t blocks = ck_ceil_div(urn.rows, CK_URN_BLOCK);
  const int32_t threads = ck_cpu_threads(backend, urn.rows + count * CK_URN_BLOCK, 2);
  const int32_t shift = ck_ticket_shift(&urn, largest_mass(&urn, threads));
  ck_arena arena = {0};
  int64_t *running = ck_arena_take(&arena, blocks, sizeof *running);
  CK_TRY(ck_arena_check(&arena, backend->error));
  CK_PARALLEL_FOR(threads)
  for (int64_t block = 0; block < blocks; block++) {
    int64_t tickets = 0;
    for (int64_t row = block * CK_URN_BLOCK; row < ck_min((block + 1) * CK_URN_BLOCK, urn.rows);
         row++)
      tickets += ck_tickets(&urn, shift, row);
    running[block] = tickets;
  }
  for (int64_t block = 1; block < blocks; block++)
    running[block] += running[block - 1];
  *total = ck_scale((double)running[blocks - 1], -shift);
  const int64_t draws = *total > 0 ? count : 0;
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < draws; i++)
    rows[i] = ck_ticket_holder(&urn, shift, running, ck_random_at(random, i));
  ck_arena_release(&arena);
  return CK_OK;
}
