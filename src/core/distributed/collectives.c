// Splits a question about the rows among the shards, and merges their replies.
#include "core/distributed/shard_set.h"

#include <stdlib.h>

ck_task ck_task_of(const ck_team *team, ck_task_kind kind, int32_t model, const double *centres,
                   int32_t k) {
  const int64_t cells = centres == NULL ? 0 : (int64_t)k * team->home.matrix.columns;
  return (ck_task){.order = {.kind = kind, .model = model, .k = k, .cells = cells},
                   .centres = centres};
}

ck_status ck_deal(ck_team *team, ck_task task) {
  (void)ck_scope_close(&team->replies, CK_OK);
  for (int32_t i = 0; i < team->count; i++) {
    team->tasks[i] = task;
    if (task.order.out_bytes > 0)
      team->tasks[i].out = ck_arena_take(&team->replies.host, task.order.out_bytes, 1);
  }
  return ck_scope_check(&team->replies);
}

ck_status ck_ask_all(ck_team *team, ck_task task) {
  CK_TRY(ck_deal(team, task));
  return ck_dispatch(team);
}

static int ascending(const void *left, const void *right) {
  const int64_t a = *(const int64_t *)left;
  const int64_t b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

// Gives each shard the listed rows that it has, in order. `places` receives where each stood in the
// list, or NULL if the list goes to the one shard as it is.
static ck_status deal_rows(ck_team *team, ck_task task, const int32_t *rows, int64_t count,
                           const int32_t **places) {
  task.rows = rows;
  task.order.count = count;
  *places = NULL;
  CK_TRY(ck_deal(team, task));
  if (team->only.at_home)
    return CK_OK;
  int64_t *keys = CK_TAKE_HOST(&team->replies, int64_t, count);
  int32_t *sorted = CK_TAKE_HOST(&team->replies, int32_t, 2 * count);
  CK_TRY(ck_scope_check(&team->replies));
  for (int64_t i = 0; i < count; i++)
    keys[i] = (int64_t)rows[i] << 31 | i;
  qsort(keys, (size_t)count, sizeof *keys, ascending);
  int64_t at = 0;
  for (int32_t i = 0; i < team->count; i++) {
    team->tasks[i].rows = sorted + at;
    for (; at < count && keys[at] >> 31 < team->starts[i + 1]; at++) {
      sorted[at] = (int32_t)((keys[at] >> 31) - team->starts[i]);
      sorted[count + at] = (int32_t)(keys[at] & INT32_MAX);
    }
    team->tasks[i].order.count = sorted + at - team->tasks[i].rows;
  }
  *places = sorted + count;
  return CK_OK;
}

// For a task whose reply has `size` bytes for each listed row.
static ck_status ask_each(ck_team *team, ck_task task, const int32_t *rows, int64_t count,
                          int64_t size, void *out) {
  const int32_t *places = NULL;
  CK_TRY(deal_rows(team, task, rows, count, &places));
  char *replies = places == NULL ? out : ck_arena_take(&team->replies.host, count, (size_t)size);
  CK_TRY(ck_scope_check(&team->replies));
  char *next = replies;
  for (ck_task *own = team->tasks; own < team->tasks + team->count; own++) {
    own->out = next;
    own->order.out_bytes = own->order.count * size;
    next += own->order.out_bytes;
  }
  CK_TRY(ck_dispatch(team));
  for (int64_t i = 0; places != NULL && i < count; i++)
    memcpy((char *)out + places[i] * size, replies + i * size, (size_t)size);
  return CK_OK;
}

ck_status ck_fetch_rows(ck_team *team, const int32_t *rows, int64_t count, double *to) {
  return ask_each(team, ck_task_of(team, CK_TASK_GATHER, CK_NO_MODEL, NULL, 0), rows, count,
                  CK_BYTES(to, team->home.matrix.columns), to);
}

ck_status ck_look_up(ck_team *team, const int32_t *rows, int64_t count, double *distances) {
  return ask_each(team, ck_task_of(team, CK_TASK_LOOK_UP, CK_NO_MODEL, NULL, 0), rows, count,
                  sizeof *distances, distances);
}

ck_status ck_label_rows(ck_team *team, const int32_t *rows, int64_t count, const double *centres,
                        int32_t k, ck_pair *nearest) {
  return ask_each(team, ck_task_of(team, CK_TASK_LABEL, CK_NO_MODEL, centres, k), rows, count,
                  sizeof *nearest, nearest);
}

ck_status ck_find_captures(ck_team *team, const int32_t *rows, int64_t count, const double *centres,
                           int32_t k, int64_t capacity, const ck_pair **pairs, int64_t *found) {
  ck_task task = ck_task_of(team, CK_TASK_BELOW, CK_NO_MODEL, centres, k);
  task.order.out_bytes = (int64_t)sizeof(ck_below_reply) + CK_BYTES(*pairs, capacity);
  const int32_t *places = NULL;
  CK_TRY(deal_rows(team, task, rows, count, &places));
  CK_TRY(ck_dispatch(team));
  ck_pair *all = ((ck_below_reply *)team->tasks->out)->pairs;
  *pairs = all;
  *found = 0;
  for (const ck_task *own = team->tasks; own < team->tasks + team->count; own++) {
    const ck_below_reply *reply = own->out;
    const int64_t before = own->rows - team->tasks->rows;
    ck_pair *to = all + *found;
    *found += reply->count;
    if (*found > capacity)
      break;
    for (int64_t i = 0; places != NULL && i < reply->count; i++) {
      to[i] = reply->pairs[i];
      to[i].slot = places[before + to[i].slot];
    }
  }
  return CK_OK;
}

int64_t *ck_add_replies(const ck_team *team) {
  int64_t *sums = team->tasks->out;
  const int64_t cells = team->tasks->order.out_bytes / (int64_t)sizeof *sums;
  for (int32_t i = 1; i < team->count; i++) {
    const int64_t *more = team->tasks[i].out;
    for (int64_t j = 0; j < cells; j++)
      sums[j] += more[j];
  }
  return sums;
}

ck_status ck_sum_partials(ck_team *team, ck_task task, ck_stats stats) {
  const int64_t bytes = CK_BYTES(stats.cells, stats.size);
  if (team->only.at_home) {
    task.out = stats.cells;
    return ck_ask_all(team, task);
  }
  task.order.out_bytes = bytes;
  CK_TRY(ck_ask_all(team, task));
  return ck_put(&team->home, stats.cells, ck_add_replies(team), bytes);
}

ck_status ck_add_batch(ck_team *team, const int32_t *rows, int64_t count, const double *centres,
                       ck_stats stats) {
  ck_task task = ck_task_of(team, CK_TASK_BATCH, CK_NO_MODEL, centres, stats.k);
  task.order.out_bytes = CK_BYTES(stats.cells, stats.size);
  const int32_t *places = NULL;
  CK_TRY(deal_rows(team, task, rows, count, &places));
  CK_TRY(ck_dispatch(team));
  int64_t *cells = CK_TAKE(&team->replies, int64_t, stats.size);
  CK_TRY(ck_scope_check(&team->replies));
  CK_TRY(ck_put(&team->home, cells, ck_add_replies(team), task.order.out_bytes));
  return team->home.ops->merge(team->home.backend, cells, 1, stats.size, stats.cells);
}

static ck_status ask_for_all_rows(ck_team *team, ck_task task, int64_t size, void *out) {
  CK_TRY(ck_deal(team, task));
  for (int32_t i = 0; i < team->count; i++) {
    team->tasks[i].out = (char *)out + team->starts[i] * size;
    team->tasks[i].order.out_bytes = (team->starts[i + 1] - team->starts[i]) * size;
  }
  return ck_dispatch(team);
}

ck_status ck_fetch_labels(ck_team *team, int32_t model, int32_t *labels) {
  const int64_t rows = team->home.matrix.rows;
  CK_TRY(ask_for_all_rows(team, ck_task_of(team, CK_TASK_LABELS, model, NULL, 0), sizeof *labels,
                          labels));
  const int32_t threads = ck_threads_for(team->home.backend->threads, (double)rows / 4);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < rows; i++)
    labels[i]++;
  return CK_OK;
}

ck_status ck_fetch_distances(ck_team *team, double *distances) {
  return ask_for_all_rows(team, ck_task_of(team, CK_TASK_DISTANCES, CK_NO_MODEL, NULL, 0),
                          sizeof *distances, distances);
}
