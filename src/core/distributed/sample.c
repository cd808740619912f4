// Draws rows from all shards. Each holds a run of the tickets, so the draws are those of one urn.
#include "core/distributed/sample.h"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "core/shard/task.h"

static ck_status draw_at_home(ck_scope *scope, const ck_dataset *data, uint32_t flags,
                              ck_random draws, int64_t count, int32_t *rows, double *total) {
  const ck_sampler sampler = {data->matrix.rows, flags & CK_BY_WEIGHT ? NULL : data->distances,
                              data->weights, -data->weight_range.high, flags & CK_FLAT};
  int32_t *drawn = CK_ALLOC(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_poll(data));
  CK_TRY(data->ops->kmeans.sample(data->backend, sampler, draws, count, drawn, total));
  return *total == 0 ? CK_OK : ck_download(data, rows, drawn, CK_BYTES(rows, count));
}

// Leaves the tickets' shift in the task, and in `ends` the tickets up to and with each shard.
static ck_status count_tickets(ck_shard_set *shards, ck_task *task, int64_t *ends) {
  task->header.out_bytes = sizeof(double);
  CK_TRY(ck_broadcast_task(shards, *task));
  double largest = 0;
  for (int32_t i = 0; i < shards->count; i++)
    largest = fmax(largest, *(const double *)shards->tasks[i].out);
  task->header.kind = CK_TASK_TOTAL_WEIGHT;
  task->header.shift =
      ck_int_weight_shift(&(ck_sampler){.rows = shards->root.matrix.rows}, largest);
  CK_TRY(ck_broadcast_task(shards, *task));
  for (int32_t i = 0; i < shards->count; i++)
    ends[i] = (i > 0 ? ends[i - 1] : 0) + *(const int64_t *)shards->tasks[i].out;
  return CK_OK;
}

static ck_status draw_from_shards(ck_scope *scope, ck_shard_set *shards, uint32_t flags,
                                  ck_random draws, int64_t count, int32_t *rows, double *total) {
  int64_t *ends = CK_ALLOC_HOST(scope, int64_t, shards->count);
  int64_t *tickets = CK_ALLOC_HOST(scope, int64_t, count);
  int64_t *places = CK_ALLOC_HOST(scope, int64_t, count);
  int32_t *holders = CK_ALLOC_HOST(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  ck_task task = ck_task_of(shards, CK_TASK_MAX_WEIGHT, CK_NO_MODEL, NULL, 0);
  task.header.flags = flags;
  CK_TRY(count_tickets(shards, &task, ends));
  const int64_t all = ends[shards->count - 1];
  *total = ck_scale((double)all, -task.header.shift);
  if (*total == 0)
    return CK_OK;
  task.header.kind = CK_TASK_FIND_SAMPLED;
  int64_t dealt = 0;
  for (int32_t i = 0; i < shards->count; i++) {
    const int64_t before = i > 0 ? ends[i - 1] : 0;
    const int64_t first = dealt;
    for (int64_t draw = 0; draw < count; draw++) {
      const int64_t ticket = (int64_t)ck_mulhi(ck_random_at(draws, draw), (uint64_t)all);
      if (ticket < before || ticket >= ends[i])
        continue;
      rows[draw] = (int32_t)shards->starts[i];
      places[dealt] = draw;
      tickets[dealt++] = ticket - before;
    }
    task.in = tickets + first;
    task.header.in_bytes = CK_BYTES(tickets, dealt - first);
    task.out = holders + first;
    task.header.out_bytes = CK_BYTES(holders, dealt - first);
    shards->tasks[i] = task;
  }
  CK_TRY(ck_run_staged_tasks(shards));
  for (int64_t i = 0; i < dealt; i++)
    rows[places[i]] += holders[i];
  return CK_OK;
}

ck_status ck_sample_weighted(ck_shard_set *shards, uint32_t flags, ck_random *random, int64_t count,
                             int32_t *rows, double *total) {
  const ck_random draws = {ck_random_bits(random)};
  ck_scope scope = ck_scope_open(shards->root.backend);
  return ck_scope_close(
      &scope, shards->single.shares_root
                  ? draw_at_home(&scope, &shards->single.data, flags, draws, count, rows, total)
                  : draw_from_shards(&scope, shards, flags, draws, count, rows, total));
}
