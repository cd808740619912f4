// Draws rows from all shards. Each holds a run of the tickets, so the draws are those of one urn.
#include "core/distributed/shard_set.h"

static ck_status draw_at_home(ck_scope *scope, const ck_data *data, uint32_t flags, ck_random draws,
                              int64_t count, int32_t *rows, double *total) {
  const ck_urn urn = {data->matrix.rows, flags & CK_BY_WEIGHT ? NULL : data->distances,
                      data->weights, -data->weight_range.high, flags & CK_FLAT};
  int32_t *drawn = CK_TAKE(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_poll(data));
  CK_TRY(data->ops->draw(data->backend, urn, draws, count, drawn, total));
  return *total == 0 ? CK_OK : ck_get(data, rows, drawn, CK_BYTES(rows, count));
}

// Leaves the tickets' shift in the task, and in `ends` the tickets up to and with each shard.
static ck_status count_tickets(ck_team *team, ck_task *task, int64_t *ends) {
  task->order.out_bytes = sizeof(double);
  CK_TRY(ck_ask_all(team, *task));
  double largest = 0;
  for (int32_t i = 0; i < team->count; i++)
    largest = fmax(largest, *(const double *)team->tasks[i].out);
  task->order.kind = CK_TASK_TICKETS;
  task->order.shift = ck_ticket_shift(&(ck_urn){.rows = team->home.matrix.rows}, largest);
  CK_TRY(ck_ask_all(team, *task));
  for (int32_t i = 0; i < team->count; i++)
    ends[i] = (i > 0 ? ends[i - 1] : 0) + *(const int64_t *)team->tasks[i].out;
  return CK_OK;
}

static ck_status draw_from_shards(ck_scope *scope, ck_team *team, uint32_t flags, ck_random draws,
                                  int64_t count, int32_t *rows, double *total) {
  int64_t *ends = CK_TAKE_HOST(scope, int64_t, team->count);
  int64_t *tickets = CK_TAKE_HOST(scope, int64_t, count);
  int64_t *places = CK_TAKE_HOST(scope, int64_t, count);
  int32_t *holders = CK_TAKE_HOST(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  ck_task task = ck_task_of(team, CK_TASK_WEIGH, CK_NO_MODEL, NULL, 0);
  task.order.flags = flags;
  CK_TRY(count_tickets(team, &task, ends));
  const int64_t all = ends[team->count - 1];
  *total = ck_scale((double)all, -task.order.shift);
  if (*total == 0)
    return CK_OK;
  task.order.kind = CK_TASK_HOLDERS;
  int64_t dealt = 0;
  for (int32_t i = 0; i < team->count; i++) {
    const int64_t before = i > 0 ? ends[i - 1] : 0;
    const int64_t first = dealt;
    for (int64_t draw = 0; draw < count; draw++) {
      const int64_t ticket = (int64_t)ck_product_high(ck_random_at(draws, draw), (uint64_t)all);
      if (ticket < before || ticket >= ends[i])
        continue;
      rows[draw] = (int32_t)team->starts[i];
      places[dealt] = draw;
      tickets[dealt++] = ticket - before;
    }
    task.in = tickets + first;
    task.order.in_bytes = CK_BYTES(tickets, dealt - first);
    task.out = holders + first;
    task.order.out_bytes = CK_BYTES(holders, dealt - first);
    team->tasks[i] = task;
  }
  CK_TRY(ck_dispatch(team));
  for (int64_t i = 0; i < dealt; i++)
    rows[places[i]] += holders[i];
  return CK_OK;
}

ck_status ck_draw(ck_team *team, uint32_t flags, ck_random *random, int64_t count, int32_t *rows,
                  double *total) {
  const ck_random draws = {ck_random_bits(random)};
  ck_scope scope = ck_scope_open(team->home.backend);
  return ck_scope_close(
      &scope, team->only.at_home
                  ? draw_at_home(&scope, &team->only.data, flags, draws, count, rows, total)
                  : draw_from_shards(&scope, team, flags, draws, count, rows, total));
}
