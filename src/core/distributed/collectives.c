// Splits an operation on the rows into one task for each shard, and merges their replies.
#include "core/distributed/collectives.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/hartigan.h"
#include "core/math/topk.h"
#include "core/shard/message.h"
#include "core/shard/task.h"

#include <stdlib.h>
#include <string.h>

ck_task_centres ck_root_centres(const ck_shard_set *shards, const double *centres, int32_t k) {
  return (ck_task_centres){centres, k, shards->shares_root};
}

static int64_t rows_of(const ck_shard_set *shards, int32_t shard) {
  return shards->starts[shard + 1] - shards->starts[shard];
}

ck_status ck_stage_task(ck_shard_set *shards, ck_task task) {
  (void)ck_scope_close(&shards->replies, CK_OK);
  task.columns = shards->root.matrix.columns;
  const ck_task_array reply = ck_task_reply(&task);
  for (int32_t i = 0; i < shards->count; i++) {
    shards->tasks[i] = task;
    if (reply.values == NULL && reply.bytes > 0)
      ck_task_set_reply(&shards->tasks[i], ck_arena_alloc(&shards->replies.host, reply.bytes, 1));
  }
  return ck_scope_check(&shards->replies);
}

ck_status ck_broadcast_task(ck_shard_set *shards, ck_task task) {
  CK_TRY(ck_stage_task(shards, task));
  return ck_run_staged_tasks(shards);
}

int64_t *ck_reduce_replies(const ck_shard_set *shards) {
  const ck_task_array first = ck_task_reply(shards->tasks);
  int64_t *sums = first.values;
  for (int32_t i = 1; i < shards->count; i++) {
    const int64_t *more = ck_task_reply(&shards->tasks[i]).values;
    for (int64_t j = 0; j < first.bytes / (int64_t)sizeof *sums; j++)
      sums[j] += more[j];
  }
  return sums;
}

static int ascending(const void *left, const void *right) {
  const int64_t a = *(const int64_t *)left;
  const int64_t b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

// Stages a task that lists rows of the whole job, and leaves in each shard's list only its own
// rows, sorted. The shards' lists follow each other in one array. `positions` receives, for each
// element of that array, where it was in the original list. A shard that shares the root takes the
// list as it is, and then `positions` is NULL.
static ck_status stage_listed(ck_shard_set *shards, ck_task task, const int32_t **positions) {
  const ck_row_list all = *ck_task_list(&task);
  *positions = NULL;
  CK_TRY(ck_stage_task(shards, task));
  if (shards->shares_root)
    return CK_OK;
  int64_t *keys = CK_ALLOC_HOST(&shards->replies, int64_t, all.count);
  int32_t *sorted = CK_ALLOC_HOST(&shards->replies, int32_t, 2 * all.count);
  CK_TRY(ck_scope_check(&shards->replies));
  bool in_order = true; // as a mini-batch is, which can be too long to sort without a poll
  for (int64_t i = 0; i < all.count; i++) {
    keys[i] = (int64_t)all.rows[i] << 31 | i;
    in_order = in_order && (i == 0 || keys[i - 1] < keys[i]);
  }
  if (!in_order)
    qsort(keys, (size_t)all.count, sizeof *keys, ascending);
  int64_t at = 0;
  for (int32_t i = 0; i < shards->count; i++) {
    const int64_t first = at;
    for (; at < all.count && keys[at] >> 31 < shards->starts[i + 1]; at++) {
      sorted[at] = (int32_t)((keys[at] >> 31) - shards->starts[i]);
      sorted[all.count + at] = (int32_t)(keys[at] & INT32_MAX);
    }
    *ck_task_list(&shards->tasks[i]) = (ck_row_list){sorted + first, at - first};
  }
  *positions = sorted + all.count;
  return CK_OK;
}

// Runs a task whose reply has `size` bytes for each listed row, and puts those in the list's order.
static ck_status run_for_each_listed(ck_shard_set *shards, ck_task task, int64_t size) {
  const int64_t count = ck_task_list(&task)->count;
  const int32_t *positions = NULL;
  CK_TRY(stage_listed(shards, task, &positions));
  if (positions == NULL)
    return ck_run_staged_tasks(shards);
  char *replies = ck_arena_alloc(&shards->replies.host, count, (size_t)size);
  CK_TRY(ck_scope_check(&shards->replies));
  char *next = replies;
  for (ck_task *own = shards->tasks; own < shards->tasks + shards->count; own++) {
    ck_task_set_reply(own, next);
    next += ck_task_list(own)->count * size;
  }
  CK_TRY(ck_run_staged_tasks(shards));
  char *out = ck_task_reply(&task).values;
  for (int64_t i = 0; i < count; i++)
    memcpy(out + positions[i] * size, replies + i * size, (size_t)size);
  return CK_OK;
}

ck_status ck_gather_rows(ck_shard_set *shards, const int32_t *rows, int64_t count, double *to) {
  ck_task task = {.kind = CK_TASK_GATHER_ROWS};
  task.gather_rows =
      (ck_gather_rows_task){.list = {rows, count}, .cells_in_backend = shards->shares_root};
  task.gather_rows.cells = to;
  return run_for_each_listed(shards, task, CK_BYTES(to, shards->root.matrix.columns));
}

ck_status ck_gather_distances(ck_shard_set *shards, const int32_t *rows, int64_t count,
                              double *distances) {
  ck_task task = {.kind = CK_TASK_GATHER_DISTANCES};
  task.gather_distances.list = (ck_row_list){rows, count};
  task.gather_distances.distances = distances;
  return run_for_each_listed(shards, task, sizeof *distances);
}

ck_status ck_nearest_centres(ck_shard_set *shards, const int32_t *rows, int64_t count,
                             const double *centres, int32_t k, ck_pair *nearest) {
  ck_task task = {.kind = CK_TASK_NEAREST_CENTRES};
  task.nearest_centres =
      (ck_nearest_centres_task){{rows, count}, ck_root_centres(shards, centres, k), nearest};
  return run_for_each_listed(shards, task, sizeof *nearest);
}

// Appends one shard's pairs to the *count at `all`, which is the first shard's reply and has the
// capacity for them. Their `query` then counts over the lists of all shards, of which `before` rows
// precede this shard's, and goes through `positions` unless that is NULL.
static void append_pairs(ck_pair *all, int64_t *count, int64_t capacity,
                         const ck_pairs_reply *reply, int64_t before, const int32_t *positions) {
  const int64_t first = *count;
  *count += reply->count;
  if (reply->pairs == all && positions == NULL) // they are in place, with the right numbers
    return;
  for (int64_t i = 0; *count <= capacity && i < reply->count; i++) {
    const int64_t position = before + reply->pairs[i].query;
    all[first + i] = reply->pairs[i];
    all[first + i].query = positions == NULL ? (int32_t)position : positions[position];
  }
}

ck_status ck_range_search_rows(ck_shard_set *shards, const int32_t *rows, int64_t count,
                               const double *centres, int32_t k, int64_t capacity,
                               const ck_pair **pairs, int64_t *found) {
  const ck_task task = {.kind = CK_TASK_RANGE_SEARCH,
                        .range_search = {.list = {rows, count},
                                         .centres = ck_root_centres(shards, centres, k),
                                         .capacity = capacity}};
  const int32_t *positions = NULL;
  CK_TRY(stage_listed(shards, task, &positions));
  CK_TRY(ck_run_staged_tasks(shards));
  ck_pair *all = shards->tasks->range_search.reply->pairs;
  *pairs = all;
  *found = 0;
  int64_t listed_before = 0;
  for (int32_t shard = 0; shard < shards->count; shard++) {
    const ck_range_search_task *own = &shards->tasks[shard].range_search;
    append_pairs(all, found, capacity, own->reply, listed_before, positions);
    listed_before += own->list.count;
  }
  return CK_OK;
}

ck_status ck_find_options(ck_shard_set *shards, ck_priced_search_task search, const ck_pair **pairs,
                          int64_t *found) {
  const ck_task task = {.kind = CK_TASK_PRICED_SEARCH, .priced_search = search};
  const int32_t *positions = NULL; // not needed, since the list ascends
  CK_TRY(search.all_rows ? ck_stage_task(shards, task) : stage_listed(shards, task, &positions));
  for (int64_t i = 0, before = 0; i < shards->count; i++) {
    ck_priced_search_task *own = &shards->tasks[i].priced_search;
    own->list.count = search.all_rows ? rows_of(shards, (int32_t)i) : own->list.count;
    own->labels += before;
    own->first_position = before;
    before += own->list.count;
  }
  CK_TRY(ck_run_staged_tasks(shards));
  ck_pair *all = shards->tasks->priced_search.reply->pairs;
  *pairs = all;
  *found = 0;
  for (int32_t i = 0; i < shards->count; i++) {
    const ck_priced_search_task *own = &shards->tasks[i].priced_search;
    append_pairs(all, found, INT64_MAX, own->reply, own->first_position, NULL);
  }
  return CK_OK;
}

ck_status ck_lloyd_step(ck_shard_set *shards, ck_lloyd_step_task step, ck_cluster_sums sums) {
  step.sums_in_backend = shards->shares_root;
  step.sums = (ck_task_sums){step.sums_in_backend ? sums.cells : NULL, sums.size};
  CK_TRY(ck_stage_task(shards, (ck_task){.kind = CK_TASK_LLOYD_STEP, .lloyd_step = step}));
  for (int32_t i = 0; step.given != NULL && i < shards->count; i++) {
    shards->tasks[i].lloyd_step.given += shards->starts[i];
    shards->tasks[i].lloyd_step.n_given = rows_of(shards, i);
  }
  CK_TRY(ck_run_staged_tasks(shards));
  if (step.sums_in_backend)
    return CK_OK;
  return ck_upload(&shards->root, sums.cells, ck_reduce_replies(shards),
                   CK_BYTES(sums.cells, sums.size));
}

ck_status ck_add_batch(ck_shard_set *shards, ck_batch_sums_task batch, ck_cluster_sums sums) {
  batch.sums = (ck_task_sums){NULL, sums.size};
  const int32_t *positions = NULL;
  CK_TRY(
      stage_listed(shards, (ck_task){.kind = CK_TASK_BATCH_SUMS, .batch_sums = batch}, &positions));
  for (int32_t i = 1; batch.weighted && i < shards->count; i++) {
    const ck_batch_sums_task *before = &shards->tasks[i - 1].batch_sums;
    shards->tasks[i].batch_sums.weights = before->weights + before->list.count;
  }
  CK_TRY(ck_run_staged_tasks(shards));
  int64_t *cells = CK_ALLOC(&shards->replies, int64_t, sums.size);
  CK_TRY(ck_scope_check(&shards->replies));
  CK_TRY(ck_upload(&shards->root, cells, ck_reduce_replies(shards), CK_BYTES(cells, sums.size)));
  return shards->root.ops->kmeans.merge(shards->root.backend, cells, 1, sums.size, sums.cells);
}

ck_status ck_set_distances(ck_shard_set *shards, int32_t model, const double *centres, int32_t k) {
  const ck_task task = {.kind = CK_TASK_PAIRED_DISTANCES,
                        .paired_distances = {model, ck_root_centres(shards, centres, k)}};
  return ck_broadcast_task(shards, task);
}

ck_status ck_min_distances(ck_shard_set *shards, const double *centres, int32_t k) {
  const ck_task task = {.kind = CK_TASK_MIN_DISTANCES,
                        .min_distances = {ck_root_centres(shards, centres, k)}};
  return ck_broadcast_task(shards, task);
}

ck_status ck_farthest_rows(ck_shard_set *shards, int32_t model, int32_t k,
                           const ck_pair **farthest) {
  const ck_task task = {.kind = CK_TASK_FARTHEST, .farthest = {.model = model, .k = k}};
  CK_TRY(ck_broadcast_task(shards, task));
  ck_pair *all = shards->tasks->farthest.rows;
  for (int32_t i = 1; i < shards->count; i++)
    ck_merge_farthest(all, shards->tasks[i].farthest.rows, k, shards->starts[i]);
  *farthest = all;
  return CK_OK;
}

ck_status ck_find_moves(ck_shard_set *shards, ck_find_moves_task search, const ck_move **moves,
                        int64_t *count) {
  CK_TRY(ck_broadcast_task(shards, (ck_task){.kind = CK_TASK_FIND_MOVES, .find_moves = search}));
  int64_t total = 0;
  for (int32_t i = 0; i < shards->count; i++)
    total += shards->tasks[i].find_moves.reply->count;
  ck_move *all = CK_ALLOC_HOST(&shards->replies, ck_move, total);
  CK_TRY(ck_scope_check(&shards->replies));
  ck_move *next = all;
  for (int32_t shard = 0; shard < shards->count; shard++) {
    const ck_find_moves_reply *reply = shards->tasks[shard].find_moves.reply;
    for (int64_t i = 0; i < reply->count; i++, next++) {
      *next = reply->moves[i];
      next->row += (int32_t)shards->starts[shard];
    }
  }
  if (shards->count > 1)
    qsort(all, (size_t)total, sizeof *all, ck_compare_moves);
  *moves = all;
  *count = ck_min(total, search.capacity);
  return CK_OK;
}

ck_status ck_fetch_labels(ck_shard_set *shards, int32_t model, int32_t *labels) {
  const int64_t rows = shards->root.matrix.rows;
  CK_TRY(ck_stage_task(shards, (ck_task){.kind = CK_TASK_FETCH_LABELS, .fetch_labels.rows = 0}));
  for (int32_t i = 0; i < shards->count; i++)
    shards->tasks[i].fetch_labels =
        (ck_fetch_labels_task){model, rows_of(shards, i), labels + shards->starts[i]};
  CK_TRY(ck_run_staged_tasks(shards));
  const int32_t threads = ck_threads_for(shards->root.backend->threads, (double)rows / 4);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < rows; i++)
    labels[i]++;
  return CK_OK;
}

ck_status ck_fetch_distances(ck_shard_set *shards, double *distances) {
  CK_TRY(
      ck_stage_task(shards, (ck_task){.kind = CK_TASK_FETCH_DISTANCES, .fetch_distances.rows = 0}));
  for (int32_t i = 0; i < shards->count; i++) {
    shards->tasks[i].fetch_distances.rows = rows_of(shards, i);
    shards->tasks[i].fetch_distances.distances = distances + shards->starts[i];
  }
  return ck_run_staged_tasks(shards);
}

ck_status ck_total_distances(ck_shard_set *shards, ck_total_distances_task task, double *totals) {
  CK_TRY(
      ck_stage_task(shards, (ck_task){.kind = CK_TASK_TOTAL_DISTANCES, .total_distances = task}));
  const int64_t all = shards->root.matrix.rows;
  const bool in_place = shards->count == 1;
  double *replies =
      in_place ? totals : CK_ALLOC_HOST(&shards->replies, double, (all * task.segments));
  CK_TRY(ck_scope_check(&shards->replies));
  for (int32_t i = 0; i < shards->count; i++) {
    shards->tasks[i].total_distances.rows = rows_of(shards, i);
    shards->tasks[i].total_distances.totals = replies + shards->starts[i] * task.segments;
  }
  CK_TRY(ck_run_staged_tasks(shards));
  for (int32_t i = 0; !in_place && i < shards->count; i++)
    for (int64_t segment = 0; segment < task.segments; segment++)
      memcpy(totals + segment * all + shards->starts[i],
             shards->tasks[i].total_distances.totals + segment * rows_of(shards, i),
             (size_t)CK_BYTES(totals, rows_of(shards, i)));
  return CK_OK;
}

// A block of rows on a slow GPU compares itself with all targets in one launch.
int32_t ck_most_targets(int32_t columns) {
  return (int32_t)ck_max(1, (1 << 18) / (columns + 14));
}

int32_t ck_most_segments(int64_t rows) {
  return (int32_t)ck_max(1, (1 << 22) / rows);
}
