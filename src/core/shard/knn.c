// Neighbours among more samples than one back end holds. Blocks of queries go to every shard, which
// searches window by window. Lists merge in the order of (reference distance, index).
#include "core/shard/knn.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/ball_cover.h"
#include "core/local/dataset.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

// `stack` has a window's samples, and then the queries from `first` on.
static ck_status search_stack(ck_scope *scope, const ck_task_context *context,
                              const ck_dataset *stack, int64_t samples, int64_t first) {
  const int64_t k = context->shard->workload.neighbours;
  const int64_t queries = stack->matrix.rows - samples;
  const int32_t columns = stack->matrix.columns;
  const ck_knn_params request = {.samples = samples, .k = (int32_t)ck_min(k, samples)};
  const int64_t cells = queries * request.k;
  int32_t *index = CK_ALLOC_HOST(scope, int32_t, cells);
  double *distances = CK_ALLOC_HOST(scope, double, cells);
  ck_pair *found = CK_ALLOC_HOST(scope, ck_pair, request.k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(stack, stack->matrix.values + samples * columns,
                   context->centres + first * columns,
                   CK_BYTES(context->centres, queries * columns)));
  CK_TRY(ck_prepare_rows(stack));
  ck_knn_args knn = {.squared = true};
  ck_knn_profile profile = {0};
  CK_TRY(ck_run_quest(scope, stack, &request, &knn, &profile));
  CK_TRY(ck_download(stack, index, knn.index, CK_BYTES(index, cells)));
  CK_TRY(ck_download(stack, distances, knn.distances, CK_BYTES(distances, cells)));
  ck_knn_reply *reply = context->task->out;
  reply->examined += profile.examined * (double)queries * (double)samples;
  for (int64_t i = 0; i < queries; i++) {
    for (int64_t rank = 0, at = i; rank < request.k; rank++, at += queries)
      found[rank] = (ck_pair){0, index[at] - 1 + (int32_t)context->done, distances[at]};
    ck_merge_topk(reply->lists + (first + i) * k, k, found, request.k);
  }
  return CK_OK;
}

static ck_status search_window(ck_scope *scope, const ck_task_context *context) {
  const int64_t samples =
      ck_min(context->span.count, context->task->header.samples - context->done);
  const int64_t queries = context->task->header.k;
  const int64_t step = ck_min(queries, context->shard->window_rows);
  if (samples <= 0)
    return CK_OK;
  ck_dataset stack = *context->data;
  const int64_t rows = samples + step;
  const int64_t cells = rows * stack.matrix.columns;
  stack.matrix = ck_doubles(CK_ALLOC(scope, double, cells), rows, stack.matrix.columns);
  stack.nearest = CK_ALLOC(scope, int32_t, rows);
  stack.distances = CK_ALLOC(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(stack.ops->matrix.gather(stack.backend, context->data->matrix, (ck_span){0, samples, NULL},
                                  stack.matrix.values));
  for (int64_t first = 0; first < queries; first += step) {
    stack.matrix.rows = samples + ck_min(step, queries - first);
    ck_scope inner = ck_scope_open(stack.backend);
    ck_prepared prepared = ck_prepared_open(stack.backend);
    stack.prepared = &prepared;
    const ck_status status = search_stack(&inner, context, &stack, samples, first);
    CK_TRY(ck_scope_close(&inner, ck_prepared_close(&prepared, status)));
  }
  return CK_OK;
}

ck_status ck_execute_knn(ck_task_context *context) {
  ck_knn_reply *reply = context->task->out;
  reply->examined = 0;
  for (int64_t i = 0; i < (int64_t)context->task->header.k * context->shard->workload.neighbours;
       i++)
    reply->lists[i] = ck_no_pair();
  return ck_for_each_window(context, CK_ROWS, search_window);
}
