// Runs the tasks on a list of rows. Each has a function for one window, and one that sets it up.
#include "core/shard/listed_rows.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/math/topk.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

// Writes the window's rows of `matrix` to their place in the host's array for all listed rows.
static ck_status gather_to_host(ck_scope *scope, const ck_task_context *context, ck_matrix matrix,
                                double *host) {
  const int64_t cells = context->span.count * matrix.columns;
  double *rows = CK_ALLOC(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(context->data->ops->matrix.gather(scope->backend, matrix, context->span, rows));
  return ck_download(context->data, host + context->done * matrix.columns, rows,
                     CK_BYTES(rows, cells));
}

static ck_status gather_rows(ck_scope *scope, const ck_task_context *context) {
  const ck_gather_rows_task *task = &context->task->gather_rows;
  const ck_dataset *data = context->data;
  if (!task->cells_in_backend)
    return gather_to_host(scope, context, data->matrix, task->cells);
  return data->ops->matrix.gather(data->backend, data->matrix, context->span,
                                  task->cells + context->done * data->matrix.columns);
}

ck_status ck_execute_gather_rows(ck_task_context *context) {
  context->list = &context->task->gather_rows.list;
  return ck_for_each_window(context, CK_READS_ROWS, gather_rows);
}

static ck_status gather_distances(ck_scope *scope, const ck_task_context *context) {
  return gather_to_host(scope, context, ck_distances_of(context->data),
                        context->task->gather_distances.distances);
}

ck_status ck_execute_gather_distances(ck_task_context *context) {
  context->list = &context->task->gather_distances.list;
  return ck_for_each_window(context, CK_READS_DISTANCES, gather_distances);
}

static ck_status nearest_centres(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const int64_t count = context->span.count;
  int32_t *nearest = CK_ALLOC(scope, int32_t, count);
  const ck_paired_args paired = {data->matrix, context->centres, nearest,
                                 CK_ALLOC(scope, double, count), false};
  int32_t *labels = CK_ALLOC_HOST(scope, int32_t, count);
  double *distances = CK_ALLOC_HOST(scope, double, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_assign(data, context->span, context->centres, context->k, nearest));
  CK_FOR_BLOCKS(data, context->span, 0,
                data->ops->kmeans.paired_distances(data->backend, paired, block.span))
  CK_TRY(ck_download(data, labels, nearest, CK_BYTES(labels, count)));
  CK_TRY(ck_download(data, distances, paired.distances, CK_BYTES(distances, count)));
  ck_pair *pairs = context->task->nearest_centres.nearest + context->done;
  for (int64_t i = 0; i < count; i++)
    pairs[i] = (ck_pair){0, labels[i], distances[i]};
  return CK_OK;
}

ck_status ck_execute_nearest_centres(ck_task_context *context) {
  const ck_nearest_centres_task *task = &context->task->nearest_centres;
  context->list = &task->list;
  CK_TRY(ck_use_centres(context, task->centres));
  return ck_for_each_window(context, CK_READS_PREPARED, nearest_centres);
}

static ck_status range_search(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  ck_pairs_reply *reply = context->task->range_search.reply;
  const int64_t capacity = context->task->range_search.capacity - reply->count;
  if (capacity < 0)
    return CK_OK;
  const ck_pairs found = {CK_ALLOC(scope, ck_pair, capacity), CK_ALLOC(scope, int64_t, 1),
                          capacity};
  double *limits = CK_ALLOC(scope, double, context->span.count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(data->ops->matrix.gather(data->backend, ck_distances_of(data), context->span, limits));
  int64_t count = 0;
  CK_TRY(ck_range_search(data, context->span, context->centres, context->k, limits, found, &count));
  ck_pair *pairs = reply->pairs + reply->count;
  reply->count += count;
  if (count > capacity || count == 0)
    return CK_OK;
  CK_TRY(ck_download(data, pairs, found.pairs, CK_BYTES(pairs, count)));
  for (int64_t i = 0; i < count; i++)
    pairs[i].query += (int32_t)context->done;
  return CK_OK;
}

ck_status ck_execute_range_search(ck_task_context *context) {
  const ck_range_search_task *task = &context->task->range_search;
  task->reply->count = 0;
  context->list = &task->list;
  CK_TRY(ck_use_centres(context, task->centres));
  return ck_for_each_window(context, CK_READS_PREPARED | CK_READS_DISTANCES, range_search);
}

// `accumulate` takes no list, so the listed rows of a resident shard are first copied to a matrix
// of their own, in parts.
static ck_status batch_sums(ck_scope *scope, const ck_task_context *context) {
  enum { COPIED_CELLS = 1 << 22 };
  const ck_dataset *data = context->data;
  const ck_span span = context->span;
  const ck_batch_sums_task *task = &context->task->batch_sums;
  int32_t *nearest = CK_ALLOC(scope, int32_t, span.count);
  double *weights = task->weighted ? CK_ALLOC(scope, double, span.count) : NULL;
  CK_TRY(ck_scope_check(scope));
  if (task->weighted)
    CK_TRY(ck_upload(data, weights, task->weights + context->done, CK_BYTES(weights, span.count)));
  CK_TRY(ck_assign(data, span, context->centres, context->k, nearest));
  if (span.list == NULL)
    return ck_accumulate(data, (ck_update_args){data->matrix, weights, NULL, nearest},
                         context->sums);
  const int32_t columns = data->matrix.columns;
  const int64_t step = ck_clamp(COPIED_CELLS / columns, 1, span.count);
  double *rows = CK_ALLOC(scope, double, step *columns);
  CK_TRY(ck_scope_check(scope));
  for (int64_t done = 0; done < span.count; done += step) {
    const ck_span part = {0, ck_min(step, span.count - done), span.list + done};
    CK_TRY(data->ops->matrix.gather(data->backend, data->matrix, part, rows));
    const ck_update_args update = {ck_doubles(rows, part.count, columns),
                                   task->weighted ? weights + done : NULL, NULL, nearest + done};
    CK_TRY(ck_accumulate(data, update, context->sums));
  }
  return CK_OK;
}

ck_status ck_execute_batch_sums(ck_task_context *context) {
  const ck_batch_sums_task *task = &context->task->batch_sums;
  const ck_dataset data = ck_reweighted(context->data, task->weighted, task->weight_range);
  context->list = &task->list;
  CK_TRY(ck_use_centres(context, task->centres));
  CK_TRY(ck_sums_open(context->scope, &data, data.ranges, data.matrix.columns, context->k,
                      &context->sums));
  CK_TRY(ck_for_each_window(context, CK_READS_PREPARED, batch_sums));
  return ck_download_sums(context, task->sums);
}
