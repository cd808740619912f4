// Calls the function for each kind of task.
#include "core/shard/execute.h"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/shard/distances.h"
#include "core/shard/knn.h"
#include "core/shard/labels.h"
#include "core/shard/listed_rows.h"
#include "core/shard/load.h"
#include "core/shard/moves.h"
#include "core/shard/priced_search.h"
#include "core/shard/sample.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/total_distances.h"
#include "core/shard/window.h"

static ck_status execute(ck_task_context *context) {
  switch (context->task->kind) {
  case CK_TASK_LOAD:
    return ck_execute_load(context);
  case CK_TASK_PREPARE:
    return ck_execute_prepare(context);
  case CK_TASK_GATHER_ROWS:
    return ck_execute_gather_rows(context);
  case CK_TASK_GATHER_DISTANCES:
    return ck_execute_gather_distances(context);
  case CK_TASK_NEAREST_CENTRES:
    return ck_execute_nearest_centres(context);
  case CK_TASK_RANGE_SEARCH:
    return ck_execute_range_search(context);
  case CK_TASK_BATCH_SUMS:
    return ck_execute_batch_sums(context);
  case CK_TASK_LLOYD_STEP:
    return ck_execute_lloyd_step(context);
  case CK_TASK_ASSIGN:
    return ck_execute_assign(context);
  case CK_TASK_FETCH_LABELS:
    return ck_execute_fetch_labels(context);
  case CK_TASK_PAIRED_DISTANCES:
    return ck_execute_paired_distances(context);
  case CK_TASK_DISTANCES_BY_LABEL:
    return ck_execute_distances_by_label(context);
  case CK_TASK_MIN_DISTANCES:
    return ck_execute_min_distances(context);
  case CK_TASK_SQRT_DISTANCES:
    return ck_execute_sqrt_distances(context);
  case CK_TASK_FARTHEST:
    return ck_execute_farthest(context);
  case CK_TASK_DISTANCE_RANGE:
    return ck_execute_distance_range(context);
  case CK_TASK_SUM_DISTANCES:
    return ck_execute_sum_distances(context);
  case CK_TASK_FETCH_DISTANCES:
    return ck_execute_fetch_distances(context);
  case CK_TASK_TOTAL_DISTANCES:
    return ck_execute_total_distances(context);
  case CK_TASK_FIND_MOVES:
    return ck_execute_find_moves(context);
  case CK_TASK_PRICED_SEARCH:
    return ck_execute_priced_search(context);
  case CK_TASK_MAX_WEIGHT:
    return ck_execute_max_weight(context);
  case CK_TASK_TOTAL_WEIGHT:
    return ck_execute_total_weight(context);
  case CK_TASK_FIND_SAMPLED:
    return ck_execute_find_sampled(context);
  case CK_TASK_KNN:
    return ck_execute_knn(context);
  }
  return ck_fail(context->scope->backend->error, CK_ERROR_RUNTIME, "A shard got an unknown task.");
}

ck_status ck_shard_execute(ck_shard *shard, const ck_task *task) {
  ck_scope scope = ck_scope_open(shard->data.backend);
  ck_task_context context = {.shard = shard, .task = task, .scope = &scope, .data = &shard->data};
  return ck_scope_close(&scope, execute(&context));
}
