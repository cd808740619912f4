// Runs the tasks on all rows' distances. Each has a function for one window, and one that sets it
// up.
#include "core/shard/distances.h"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/local/yinyang_policy.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

static ck_status paired_distances(ck_scope *scope, const ck_task_context *context) {
  (void)scope;
  return ck_paired_distances(context->data, context->centres, context->labels, false);
}

ck_status ck_execute_paired_distances(ck_task_context *context) {
  const ck_paired_distances_task *task = &context->task->paired_distances;
  ck_use_model(context, task->model);
  CK_TRY(ck_use_centres(context, task->centres));
  return ck_for_each_window(context, CK_READS_ROWS | CK_READS_LABELS | CK_WRITES_DISTANCES,
                            paired_distances);
}

// The labels serve as a list of rows in the table of values.
static ck_status distances_by_label(ck_scope *scope, const ck_task_context *context) {
  const ck_distances_by_label_task *task = &context->task->distances_by_label;
  const ck_dataset *data = context->data;
  const ck_matrix table = ck_doubles(CK_ALLOC(scope, double, task->k), task->k, 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(data, table.values, task->values, CK_BYTES(table.values, task->k)));
  CK_FOR_BLOCKS(data, ((ck_span){0, data->matrix.rows, context->labels}), 0,
                data->ops->matrix.gather(data->backend, table, block.span, data->distances))
  return CK_OK;
}

ck_status ck_execute_distances_by_label(ck_task_context *context) {
  ck_use_model(context, context->task->distances_by_label.model);
  return ck_for_each_window(context, CK_READS_LABELS | CK_WRITES_DISTANCES, distances_by_label);
}

static ck_status min_distances(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  (void)scope;
  CK_TRY(ck_assign(data, context->span, context->centres, context->k, data->nearest));
  return ck_paired_distances(data, context->centres, data->nearest, true);
}

// It overwrites data->nearest, where Yinyang bounds expect the last pass's labels.
ck_status ck_execute_min_distances(ck_task_context *context) {
  ck_yinyang_policy *bounds = &context->shard->yinyang;
  if (bounds->active)
    ck_yinyang_restart(bounds, bounds->data, bounds->yinyang_t, bounds->forced);
  CK_TRY(ck_use_centres(context, context->task->min_distances.centres));
  return ck_for_each_window(context, CK_READS_PREPARED | CK_READS_DISTANCES | CK_WRITES_DISTANCES,
                            min_distances);
}

// This runs on the host, since a GPU's arcsine may round differently. The roots keep the rows'
// scale of 2^shift: without it one of them could overflow although their mean does not.
static ck_status sqrt_distances(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const int64_t rows = data->matrix.rows;
  double *distances = CK_ALLOC_HOST(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_download(data, distances, data->distances, CK_BYTES(distances, rows)));
  for (int64_t i = 0; i < rows; i++)
    distances[i] =
        data->metric == CK_METRIC_COSINE ? ck_angle(sqrt(distances[i])) : sqrt(distances[i]);
  return ck_upload(data, data->distances, distances, CK_BYTES(distances, rows));
}

ck_status ck_execute_sqrt_distances(ck_task_context *context) {
  return ck_for_each_window(context, CK_READS_DISTANCES | CK_WRITES_DISTANCES, sqrt_distances);
}

static ck_status farthest(ck_scope *scope, const ck_task_context *context) {
  const ck_farthest_task *task = &context->task->farthest;
  const ck_dataset *data = context->data;
  const ck_farthest_args args = {data->matrix.rows, context->labels,
                                 data->distances,   data->weights,
                                 task->k,           CK_ALLOC(scope, ck_pair, task->k)};
  ck_pair *found = CK_ALLOC_HOST(scope, ck_pair, task->k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(data->ops->kmeans.farthest(data->backend, args));
  CK_TRY(ck_download(data, found, args.farthest, CK_BYTES(found, task->k)));
  ck_merge_farthest(task->rows, found, task->k, context->done);
  return CK_OK;
}

ck_status ck_execute_farthest(ck_task_context *context) {
  const ck_farthest_task *task = &context->task->farthest;
  ck_use_model(context, task->model);
  memset(task->rows, 0, (size_t)CK_BYTES(task->rows, task->k));
  return ck_for_each_window(context, CK_READS_LABELS | CK_READS_DISTANCES | CK_READS_WEIGHTS,
                            farthest);
}

static ck_status distance_range(ck_scope *scope, const ck_task_context *context) {
  ck_range *all = context->task->distance_range.range;
  ck_range found = ck_range_empty();
  (void)scope;
  CK_TRY(ck_column_ranges(context->data, ck_distances_of(context->data), &found));
  *all = ck_range_join(*all, found);
  return CK_OK;
}

ck_status ck_execute_distance_range(ck_task_context *context) {
  *context->task->distance_range.range = ck_range_empty();
  return ck_for_each_window(context, CK_READS_DISTANCES, distance_range);
}

static ck_status sum_distances(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const double *weights = context->task->sum_distances.unweighted ? NULL : data->weights;
  (void)scope;
  return ck_accumulate(
      data, (ck_update_args){ck_distances_of(data), weights, NULL, context->labels}, context->sums);
}

ck_status ck_execute_sum_distances(ck_task_context *context) {
  const ck_sum_distances_task *task = &context->task->sum_distances;
  const ck_dataset data = task->unweighted ? ck_unweighted(context->data) : *context->data;
  ck_use_model(context, task->model);
  CK_TRY(ck_sums_open(context->scope, &data, &task->range, 1, task->k, &context->sums));
  CK_TRY(ck_for_each_window(context, CK_READS_DISTANCES | CK_READS_LABELS | CK_READS_WEIGHTS,
                            sum_distances));
  return ck_download_sums(context, task->sums);
}

ck_status ck_execute_fetch_distances(ck_task_context *context) {
  const ck_fetch_distances_task *task = &context->task->fetch_distances;
  const ck_shard *shard = context->shard;
  return ck_copy_to_host(shard, task->distances,
                         shard->streams ? shard->host_distances : shard->data.distances,
                         CK_BYTES(task->distances, task->rows));
}
