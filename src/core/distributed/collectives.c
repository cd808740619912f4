// Splits a question about the rows among the shards, and merges their replies.
#include "core/distributed/collectives.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

#include <stdlib.h>

ck_task ck_task_of(const ck_shard_set *shards, ck_task_kind kind, int32_t model,
                   const double *centres, int32_t k) {
  const int64_t cells = centres == NULL ? 0 : (int64_t)k * shards->root.matrix.columns;
  return (ck_task){.header = {.kind = kind, .model = model, .k = k, .cells = cells},
                   .centres = centres};
}

ck_status ck_stage_task(ck_shard_set *shards, ck_task task) {
  (void)ck_scope_close(&shards->replies, CK_OK);
  for (int32_t i = 0; i < shards->count; i++) {
    shards->tasks[i] = task;
    if (task.header.out_bytes > 0)
      shards->tasks[i].out = ck_arena_alloc(&shards->replies.host, task.header.out_bytes, 1);
  }
  return ck_scope_check(&shards->replies);
}

ck_status ck_broadcast_task(ck_shard_set *shards, ck_task task) {
  CK_TRY(ck_stage_task(shards, task));
  return ck_run_staged_tasks(shards);
}

static int ascending(const void *left, const void *right) {
  const int64_t a = *(const int64_t *)left;
  const int64_t b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

// Gives each shard the listed rows that it has, in order. `places` receives where each stood in the
// list, or NULL if the list goes to the one shard as it is.
static ck_status deal_rows(ck_shard_set *shards, ck_task task, const int32_t *rows, int64_t count,
                           const int32_t **places) {
  task.rows = rows;
  task.header.count = count;
  *places = NULL;
  CK_TRY(ck_stage_task(shards, task));
  if (shards->single.shares_root)
    return CK_OK;
  int64_t *keys = CK_ALLOC_HOST(&shards->replies, int64_t, count);
  int32_t *sorted = CK_ALLOC_HOST(&shards->replies, int32_t, 2 * count);
  CK_TRY(ck_scope_check(&shards->replies));
  for (int64_t i = 0; i < count; i++)
    keys[i] = (int64_t)rows[i] << 31 | i;
  qsort(keys, (size_t)count, sizeof *keys, ascending);
  int64_t at = 0;
  for (int32_t i = 0; i < shards->count; i++) {
    shards->tasks[i].rows = sorted + at;
    for (; at < count && keys[at] >> 31 < shards->starts[i + 1]; at++) {
      sorted[at] = (int32_t)((keys[at] >> 31) - shards->starts[i]);
      sorted[count + at] = (int32_t)(keys[at] & INT32_MAX);
    }
    shards->tasks[i].header.count = sorted + at - shards->tasks[i].rows;
  }
  *places = sorted + count;
  return CK_OK;
}

// For a task whose reply has `size` bytes for each listed row.
static ck_status ask_each(ck_shard_set *shards, ck_task task, const int32_t *rows, int64_t count,
                          int64_t size, void *out) {
  const int32_t *places = NULL;
  CK_TRY(deal_rows(shards, task, rows, count, &places));
  char *replies = places == NULL ? out : ck_arena_alloc(&shards->replies.host, count, (size_t)size);
  CK_TRY(ck_scope_check(&shards->replies));
  char *next = replies;
  for (ck_task *own = shards->tasks; own < shards->tasks + shards->count; own++) {
    own->out = next;
    own->header.out_bytes = own->header.count * size;
    next += own->header.out_bytes;
  }
  CK_TRY(ck_run_staged_tasks(shards));
  for (int64_t i = 0; places != NULL && i < count; i++)
    memcpy((char *)out + places[i] * size, replies + i * size, (size_t)size);
  return CK_OK;
}

ck_status ck_gather_rows(ck_shard_set *shards, const int32_t *rows, int64_t count, double *to) {
  return ask_each(shards, ck_task_of(shards, CK_TASK_GATHER_ROWS, CK_NO_MODEL, NULL, 0), rows,
                  count, CK_BYTES(to, shards->root.matrix.columns), to);
}

ck_status ck_gather_distances(ck_shard_set *shards, const int32_t *rows, int64_t count,
                              double *distances) {
  return ask_each(shards, ck_task_of(shards, CK_TASK_GATHER_DISTANCES, CK_NO_MODEL, NULL, 0), rows,
                  count, sizeof *distances, distances);
}

ck_status ck_nearest_centres(ck_shard_set *shards, const int32_t *rows, int64_t count,
                             const double *centres, int32_t k, ck_pair *nearest) {
  return ask_each(shards, ck_task_of(shards, CK_TASK_NEAREST_CENTRES, CK_NO_MODEL, centres, k),
                  rows, count, sizeof *nearest, nearest);
}

ck_status ck_range_search_rows(ck_shard_set *shards, const int32_t *rows, int64_t count,
                               const double *centres, int32_t k, int64_t capacity,
                               const ck_pair **pairs, int64_t *found) {
  ck_task task = ck_task_of(shards, CK_TASK_RANGE_SEARCH, CK_NO_MODEL, centres, k);
  task.header.out_bytes = (int64_t)sizeof(ck_range_search_reply) + CK_BYTES(*pairs, capacity);
  const int32_t *places = NULL;
  CK_TRY(deal_rows(shards, task, rows, count, &places));
  CK_TRY(ck_run_staged_tasks(shards));
  ck_pair *all = ((ck_range_search_reply *)shards->tasks->out)->pairs;
  *pairs = all;
  *found = 0;
  for (const ck_task *own = shards->tasks; own < shards->tasks + shards->count; own++) {
    const ck_range_search_reply *reply = own->out;
    const int64_t before = own->rows - shards->tasks->rows;
    ck_pair *to = all + *found;
    *found += reply->count;
    if (*found > capacity)
      break;
    for (int64_t i = 0; places != NULL && i < reply->count; i++) {
      to[i] = reply->pairs[i];
      to[i].query = places[before + to[i].query];
    }
  }
  return CK_OK;
}

int64_t *ck_reduce_replies(const ck_shard_set *shards) {
  int64_t *sums = shards->tasks->out;
  const int64_t cells = shards->tasks->header.out_bytes / (int64_t)sizeof *sums;
  for (int32_t i = 1; i < shards->count; i++) {
    const int64_t *more = shards->tasks[i].out;
    for (int64_t j = 0; j < cells; j++)
      sums[j] += more[j];
  }
  return sums;
}

ck_status ck_lloyd_step(ck_shard_set *shards, ck_task task, ck_cluster_sums sums) {
  const int64_t bytes = CK_BYTES(sums.cells, sums.size);
  if (shards->single.shares_root) {
    task.out = sums.cells;
    return ck_broadcast_task(shards, task);
  }
  task.header.out_bytes = bytes;
  CK_TRY(ck_broadcast_task(shards, task));
  return ck_upload(&shards->root, sums.cells, ck_reduce_replies(shards), bytes);
}

ck_status ck_add_batch(ck_shard_set *shards, const int32_t *rows, int64_t count,
                       const double *centres, ck_cluster_sums sums) {
  ck_task task = ck_task_of(shards, CK_TASK_BATCH_SUMS, CK_NO_MODEL, centres, sums.k);
  task.header.out_bytes = CK_BYTES(sums.cells, sums.size);
  const int32_t *places = NULL;
  CK_TRY(deal_rows(shards, task, rows, count, &places));
  CK_TRY(ck_run_staged_tasks(shards));
  int64_t *cells = CK_ALLOC(&shards->replies, int64_t, sums.size);
  CK_TRY(ck_scope_check(&shards->replies));
  CK_TRY(ck_upload(&shards->root, cells, ck_reduce_replies(shards), task.header.out_bytes));
  return shards->root.ops->kmeans.merge(shards->root.backend, cells, 1, sums.size, sums.cells);
}

static ck_status ask_for_all_rows(ck_shard_set *shards, ck_task task, int64_t size, void *out) {
  CK_TRY(ck_stage_task(shards, task));
  for (int32_t i = 0; i < shards->count; i++) {
    shards->tasks[i].out = (char *)out + shards->starts[i] * size;
    shards->tasks[i].header.out_bytes = (shards->starts[i + 1] - shards->starts[i]) * size;
  }
  return ck_run_staged_tasks(shards);
}

ck_status ck_fetch_labels(ck_shard_set *shards, int32_t model, int32_t *labels) {
  const int64_t rows = shards->root.matrix.rows;
  CK_TRY(ask_for_all_rows(shards, ck_task_of(shards, CK_TASK_FETCH_LABELS, model, NULL, 0),
                          sizeof *labels, labels));
  const int32_t threads = ck_threads_for(shards->root.backend->threads, (double)rows / 4);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < rows; i++)
    labels[i]++;
  return CK_OK;
}

ck_status ck_fetch_distances(ck_shard_set *shards, double *distances) {
  return ask_for_all_rows(shards, ck_task_of(shards, CK_TASK_FETCH_DISTANCES, CK_NO_MODEL, NULL, 0),
                          sizeof *distances, distances);
}
