// Searches a shard's samples for the neighbours of given queries. Each window of samples is
// searched by itself, and its lists are merged into the reply in the order of (reference distance,
// index).
#include "core/shard/knn.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/ball_cover.h"
#include "core/local/dataset.h"
#include "core/math/topk.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

// `both` has a window's samples, and then space for the queries from `first` on.
static ck_status search_block(ck_scope *scope, const ck_task_context *context,
                              const ck_dataset *both, int64_t samples, int64_t first) {
  const ck_knn_task *task = &context->task->knn;
  const int64_t queries = both->matrix.rows - samples;
  const int32_t columns = both->matrix.columns;
  const int32_t k = (int32_t)ck_min(task->k, samples);
  const int64_t cells = queries * k;
  int32_t *index = CK_ALLOC_HOST(scope, int32_t, cells);
  double *distances = CK_ALLOC_HOST(scope, double, cells);
  ck_pair *found = CK_ALLOC_HOST(scope, ck_pair, k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(both, both->matrix.values + samples * columns, task->queries + first * columns,
                   CK_BYTES(task->queries, queries * columns)));
  CK_TRY(ck_prepare_rows(both, (ck_planned_fit){0}));
  ck_ball_cover cover;
  ck_knn_lists lists;
  CK_TRY(ck_ball_cover_build(scope, both, &(ck_knn_params){.samples = samples}, &cover));
  CK_TRY(ck_ball_cover_search(scope, &cover, k, CK_REFERENCE_DISTANCES, &lists));
  CK_TRY(ck_download(both, index, lists.index, CK_BYTES(index, cells)));
  CK_TRY(ck_download(both, distances, lists.distances, CK_BYTES(distances, cells)));
  task->reply->examined += lists.examined * (double)queries * (double)samples;
  for (int64_t i = 0; i < queries; i++) {
    for (int64_t rank = 0, at = i; rank < k; rank++, at += queries)
      found[rank] = (ck_pair){0, index[at] - 1 + (int32_t)context->done, distances[at]};
    ck_merge_topk(task->reply->lists + (first + i) * task->k, task->k, found, k);
  }
  return CK_OK;
}

// A ball cover takes its samples and queries in one matrix, so the window is copied to a longer
// one.
static ck_status search_window(ck_scope *scope, const ck_task_context *context) {
  const ck_knn_task *task = &context->task->knn;
  const int64_t samples = ck_min(context->span.count, task->samples - context->done);
  const int64_t step = ck_min(task->count, context->shard->window_rows);
  if (samples <= 0)
    return CK_OK;
  ck_dataset both = *context->data;
  const int64_t rows = samples + step;
  const int64_t cells = rows * both.matrix.columns;
  both.matrix = ck_doubles(CK_ALLOC(scope, double, cells), rows, both.matrix.columns);
  both.nearest = CK_ALLOC(scope, int32_t, rows);
  both.distances = CK_ALLOC(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(both.ops->matrix.gather(both.backend, context->data->matrix, (ck_span){0, samples, NULL},
                                 both.matrix.values));
  ck_prepared prepared = ck_prepared_open(both.backend);
  both.prepared = &prepared;
  for (int64_t first = 0; first < task->count; first += step) {
    both.matrix.rows = samples + ck_min(step, task->count - first);
    ck_scope inner = ck_scope_open(both.backend);
    const ck_status status = search_block(&inner, context, &both, samples, first);
    CK_TRY(ck_scope_close(&inner, ck_prepared_close(&prepared, status)));
  }
  return CK_OK;
}

ck_status ck_execute_knn(ck_task_context *context) {
  const ck_knn_task *task = &context->task->knn;
  task->reply->examined = 0;
  for (int64_t i = 0; i < (int64_t)task->count * task->k; i++)
    task->reply->lists[i] = ck_no_pair();
  return ck_for_each_window(context, CK_READS_ROWS, search_window);
}
