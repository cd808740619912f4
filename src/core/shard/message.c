// Lists the arrays of each kind of task, and copies tasks to and from bytes by that list.
#include "core/shard/message.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/math/hartigan.h"
#include "core/math/prices.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

#include <string.h>

enum { INPUTS = 3, ALIGNMENT = 8 };

// One of a task's pointers, by its offset in a ck_task, and the size of its array. No pointer lies
// at offset 0, which therefore means none.
typedef struct {
  size_t offset;
  int64_t bytes;
} member;

typedef struct {
  member reply;
  member common;
  member inputs[INPUTS];
} members;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are members' names
#define BYTES(name, bytes)                                                                         \
  { offsetof(ck_task, name), (bytes) }
#define ARRAY(name, count) BYTES(name, CK_BYTES(task->name, (int64_t)(count)))
#define LIST(kind) ARRAY(kind.list.rows, task->kind.list.count)
#define CENTRES(kind) ARRAY(kind.centres.values, task->kind.centres.k *columns)
#define SUMS(kind) ARRAY(kind.sums.cells, task->kind.sums.size)
// NOLINTEND(bugprone-macro-parentheses)

static int64_t pairs_bytes(int64_t pairs) {
  return (int64_t)(sizeof(ck_pairs_reply) + (size_t)pairs * sizeof(ck_pair));
}

static int64_t moves_bytes(int64_t moves) {
  return (int64_t)(sizeof(ck_find_moves_reply) + (size_t)moves * sizeof(ck_move));
}

static int64_t knn_bytes(int64_t pairs) {
  return (int64_t)(sizeof(ck_knn_reply) + (size_t)pairs * sizeof(ck_pair));
}

static members members_of(const ck_task *task) {
  const int64_t columns = task->columns;
  switch (task->kind) {
  case CK_TASK_LOAD:
    return (members){.reply = BYTES(load.reply, ck_load_reply_bytes(task->columns))};
  case CK_TASK_PREPARE:
    return (members){
        .inputs = {ARRAY(prepare.ranges, columns), ARRAY(prepare.frame.origin, columns)}};
  case CK_TASK_GATHER_ROWS:
    return (members){.inputs = {LIST(gather_rows)},
                     .reply = ARRAY(gather_rows.cells, task->gather_rows.list.count * columns)};
  case CK_TASK_GATHER_DISTANCES:
    return (members){.inputs = {LIST(gather_distances)},
                     .reply = ARRAY(gather_distances.distances, task->gather_distances.list.count)};
  case CK_TASK_NEAREST_CENTRES:
    return (members){.common = CENTRES(nearest_centres),
                     .inputs = {LIST(nearest_centres)},
                     .reply = ARRAY(nearest_centres.nearest, task->nearest_centres.list.count)};
  case CK_TASK_RANGE_SEARCH:
    return (members){.common = CENTRES(range_search),
                     .inputs = {LIST(range_search)},
                     .reply = BYTES(range_search.reply, pairs_bytes(task->range_search.capacity))};
  case CK_TASK_BATCH_SUMS:
    return (members){.common = CENTRES(batch_sums),
                     .inputs = {LIST(batch_sums),
                                ARRAY(batch_sums.weights,
                                      task->batch_sums.weighted ? task->batch_sums.list.count : 0)},
                     .reply = SUMS(batch_sums)};
  case CK_TASK_LLOYD_STEP:
    return (members){.common = CENTRES(lloyd_step),
                     .inputs = {ARRAY(lloyd_step.relocated, task->lloyd_step.n_relocated),
                                ARRAY(lloyd_step.given, task->lloyd_step.n_given)},
                     .reply = SUMS(lloyd_step)};
  case CK_TASK_ASSIGN:
    return (members){.common = CENTRES(assign)};
  case CK_TASK_FETCH_LABELS:
    return (members){.reply = ARRAY(fetch_labels.labels, task->fetch_labels.rows)};
  case CK_TASK_PAIRED_DISTANCES:
    return (members){.common = CENTRES(paired_distances)};
  case CK_TASK_DISTANCES_BY_LABEL:
    return (members){.inputs = {ARRAY(distances_by_label.values, task->distances_by_label.k)}};
  case CK_TASK_MIN_DISTANCES:
    return (members){.common = CENTRES(min_distances)};
  case CK_TASK_FARTHEST:
    return (members){.reply = ARRAY(farthest.rows, task->farthest.k)};
  case CK_TASK_DISTANCE_RANGE:
    return (members){.reply = ARRAY(distance_range.range, 1)};
  case CK_TASK_SUM_DISTANCES:
    return (members){.reply = SUMS(sum_distances)};
  case CK_TASK_FETCH_DISTANCES:
    return (members){.reply = ARRAY(fetch_distances.distances, task->fetch_distances.rows)};
  case CK_TASK_FIND_MOVES:
    return (members){.common = CENTRES(find_moves),
                     .inputs = {ARRAY(find_moves.cluster_weights, task->find_moves.centres.k)},
                     .reply = BYTES(find_moves.reply, moves_bytes(task->find_moves.capacity))};
  case CK_TASK_MAX_WEIGHT:
    return (members){.reply = ARRAY(max_weight.largest, 1)};
  case CK_TASK_TOTAL_WEIGHT:
    return (members){.reply = ARRAY(total_weight.total, 1)};
  case CK_TASK_FIND_SAMPLED:
    return (members){.inputs = {ARRAY(find_sampled.targets, task->find_sampled.count)},
                     .reply = ARRAY(find_sampled.rows, task->find_sampled.count)};
  case CK_TASK_KNN:
    return (members){.common = ARRAY(knn.values, task->knn.cells),
                     .inputs = {ARRAY(knn.starts, task->knn.compressed ? task->knn.count + 1 : 0),
                                ARRAY(knn.indices, task->knn.compressed ? task->knn.cells : 0)},
                     .reply = BYTES(knn.reply, knn_bytes(task->knn.capacity))};
  case CK_TASK_TOTAL_DISTANCES: {
    const ck_total_distances_task *own = &task->total_distances;
    return (members){.common = CENTRES(total_distances),
                     .inputs = {ARRAY(total_distances.ends, own->segments),
                                ARRAY(total_distances.weights, own->weighted ? own->centres.k : 0)},
                     .reply = ARRAY(total_distances.totals, own->rows * own->segments)};
  }
  case CK_TASK_PRICED_SEARCH: {
    const ck_priced_search_task *own = &task->priced_search;
    return (members){.common = CENTRES(priced_search),
                     .inputs = {ARRAY(priced_search.list.rows, own->all_rows ? 0 : own->list.count),
                                ARRAY(priced_search.labels, own->list.count),
                                ARRAY(priced_search.prices, own->centres.k)},
                     .reply =
                         BYTES(priced_search.reply, pairs_bytes(own->list.count * CK_MAX_OPTIONS))};
  }
  case CK_TASK_SQRT_DISTANCES:
    break;
  }
  return (members){0};
}

static ck_task_array array_at(const ck_task *task, member pointer) {
  ck_task_array array = {NULL, pointer.bytes};
  if (pointer.offset != 0)
    memcpy(&array.values, (const char *)task + pointer.offset, sizeof array.values);
  return array;
}

static void point(ck_task *task, member pointer, const void *values) {
  if (pointer.offset != 0)
    memcpy((char *)task + pointer.offset, &values, sizeof values);
}

ck_task_array ck_task_common(const ck_task *task) {
  return array_at(task, members_of(task).common);
}

ck_task_array ck_task_reply(const ck_task *task) {
  return array_at(task, members_of(task).reply);
}

void ck_task_set_reply(ck_task *task, void *reply) {
  point(task, members_of(task).reply, reply);
}

int64_t ck_reply_used_bytes(const ck_task *task) {
  switch (task->kind) {
  case CK_TASK_FIND_MOVES:
    return moves_bytes(task->find_moves.reply->count);
  case CK_TASK_KNN:
    return knn_bytes(task->knn.reply->count > task->knn.capacity ? 0 : task->knn.reply->count);
  case CK_TASK_RANGE_SEARCH:
    return pairs_bytes(task->range_search.reply->count > task->range_search.capacity
                           ? 0
                           : task->range_search.reply->count);
  case CK_TASK_PRICED_SEARCH:
    return pairs_bytes(task->priced_search.reply->count);
  default:
    return members_of(task).reply.bytes;
  }
}

// Where an input starts in the request, or for INPUTS where the request ends.
static int64_t input_start(const members *all, int input) {
  int64_t start = sizeof(ck_task);
  for (int i = 0; i < input; i++)
    start += ck_round_up(all->inputs[i].bytes, ALIGNMENT);
  return start;
}

int64_t ck_request_bytes(const ck_task *task) {
  const members all = members_of(task);
  return input_start(&all, INPUTS);
}

void ck_write_request(const ck_task *task, void *request) {
  const members all = members_of(task);
  memset(request, 0, (size_t)input_start(&all, INPUTS));
  memcpy(request, task, sizeof *task);
  for (int i = 0; i < INPUTS; i++) {
    const ck_task_array input = array_at(task, all.inputs[i]);
    if (input.values != NULL)
      memcpy((char *)request + input_start(&all, i), input.values, (size_t)input.bytes);
  }
}

ck_task ck_read_request(const void *request, const double *common) {
  ck_task task;
  memcpy(&task, request, sizeof task);
  const members all = members_of(&task);
  point(&task, all.reply, NULL);
  point(&task, all.common, common);
  for (int i = 0; i < INPUTS; i++)
    point(&task, all.inputs[i], (const char *)request + input_start(&all, i));
  return task;
}

ck_task_effect ck_effect_of(const ck_task *task) {
  switch (task->kind) {
  case CK_TASK_LOAD:
  case CK_TASK_PREPARE:
    return (ck_task_effect){CK_STATE_ROWS, false};
  case CK_TASK_LLOYD_STEP:
    return (ck_task_effect){CK_STATE_LABELS + task->lloyd_step.model, true};
  case CK_TASK_ASSIGN:
    return (ck_task_effect){CK_STATE_LABELS + task->assign.model, true};
  case CK_TASK_PAIRED_DISTANCES:
  case CK_TASK_DISTANCES_BY_LABEL:
    return (ck_task_effect){CK_STATE_DISTANCES, true};
  case CK_TASK_MIN_DISTANCES:
  case CK_TASK_SQRT_DISTANCES:
    return (ck_task_effect){CK_STATE_DISTANCES, false};
  case CK_TASK_GATHER_ROWS:
  case CK_TASK_GATHER_DISTANCES:
  case CK_TASK_NEAREST_CENTRES:
  case CK_TASK_RANGE_SEARCH:
  case CK_TASK_TOTAL_DISTANCES:
  case CK_TASK_BATCH_SUMS:
  case CK_TASK_FETCH_LABELS:
  case CK_TASK_FARTHEST:
  case CK_TASK_DISTANCE_RANGE:
  case CK_TASK_SUM_DISTANCES:
  case CK_TASK_FETCH_DISTANCES:
  case CK_TASK_FIND_MOVES:
  case CK_TASK_MAX_WEIGHT:
  case CK_TASK_TOTAL_WEIGHT:
  case CK_TASK_FIND_SAMPLED:
  case CK_TASK_KNN:
  case CK_TASK_PRICED_SEARCH:
    break;
  }
  return (ck_task_effect){CK_STATE_NONE, false};
}
