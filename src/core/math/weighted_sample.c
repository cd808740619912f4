// Counts an urn's tickets on the host, and serves a shard's part of a draw.
#include "core/math/weighted_sample.h"

#include "core/shard/shard.h"

double ck_largest_mass(const ck_urn *urn, int32_t threads) {
  double largest = 0;
  (void)threads;
  CK_OMP(parallel for reduction(max : largest) num_threads(threads))
  for (int64_t row = 0; row < urn->rows; row++) {
    const double mass = ck_mass(urn, row);
    largest = mass > largest ? mass : largest;
  }
  return largest;
}

int64_t ck_count_tickets(const ck_urn *urn, int32_t shift, int32_t threads, int64_t *running) {
  const int64_t blocks = ck_ceil_div(urn->rows, CK_URN_BLOCK);
  CK_PARALLEL_FOR(threads)
  for (int64_t block = 0; block < blocks; block++) {
    int64_t tickets = 0;
    for (int64_t row = block * CK_URN_BLOCK; row < ck_min((block + 1) * CK_URN_BLOCK, urn->rows);
         row++)
      tickets += ck_tickets(urn, shift, row);
    running[block] = tickets;
  }
  for (int64_t block = 1; block < blocks; block++)
    running[block] += running[block - 1];
  return running[blocks - 1];
}

// Each of the three tasks starts afresh, so that a rebuilt shard can take up any of them.
ck_status ck_serve_urn(ck_visit *visit) {
  const ck_shard *shard = visit->shard;
  const ck_task *task = visit->task;
  const ck_order *order = &task->order;
  const bool by_weight = order->flags & CK_BY_WEIGHT;
  ck_urn urn = {shard->source.rows, by_weight ? NULL : shard->host_distances, shard->weights,
                -shard->data.weight_range.high, order->flags & CK_FLAT};
  double *copy = by_weight || shard->streams ? NULL : CK_TAKE_HOST(visit->scope, double, urn.rows);
  int64_t *running = CK_TAKE_HOST(visit->scope, int64_t, ck_ceil_div(urn.rows, CK_URN_BLOCK));
  CK_TRY(ck_scope_check(visit->scope));
  if (copy != NULL) {
    CK_TRY(ck_get(visit->data, copy, visit->data->distances, CK_BYTES(copy, urn.rows)));
    urn.distances = copy;
  }
  const int32_t threads = ck_threads_for(visit->data->backend->threads, 2 * (double)urn.rows);
  if (order->kind == CK_TASK_WEIGH) {
    *(double *)task->out = ck_largest_mass(&urn, threads);
    return CK_OK;
  }
  const int64_t total = ck_count_tickets(&urn, order->shift, threads, running);
  if (order->kind == CK_TASK_TICKETS)
    *(int64_t *)task->out = total;
  const int64_t *tickets = task->in;
  for (int64_t i = 0; i < order->in_bytes / (int64_t)sizeof *tickets; i++)
    ((int32_t *)task->out)[i] = ck_holder_of(&urn, order->shift, running, tickets[i]);
  return CK_OK;
}
