// Labels a shard's rows, and keeps each model's labels and sums.
#include "core/shard/labels.h"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/local/yinyang_policy.h"
#include "core/math/cluster_sums.h"
#include "core/shard/relabel.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

static ck_status alloc_labels(const ck_shard *shard, ck_shard_model *model) {
  const int64_t rows = shard->source.rows;
  (void)ck_scope_close(&model->memory, CK_OK);
  model->stepped = false;
  model->labels = shard->streams ? CK_ALLOC_HOST(&model->memory, int32_t, rows)
                                 : CK_ALLOC(&model->memory, int32_t, rows);
  return ck_scope_check(&model->memory);
}

// Leaves every row without a label, and every sum at zero.
static ck_status restart(ck_shard *shard, ck_shard_model *model, const ck_lloyd_step_task *task) {
  const ck_dataset *data = &shard->data;
  const int64_t bytes = CK_BYTES(model->labels, shard->source.rows);
  ck_yinyang_restart(&shard->yinyang, data, shard->workload.yinyang_t,
                     shard->workload.force_bounds);
  CK_TRY(alloc_labels(shard, model));
  model->sums.cells = task->sums_in_backend ? task->sums.cells : NULL;
  CK_TRY(ck_sums_reopen(&model->memory, data, data->ranges, data->matrix.columns, task->centres.k,
                        &model->sums));
  if (!shard->streams)
    return data->ops->memory.fill(data->backend, model->labels, -1, bytes);
  memset(model->labels, -1, (size_t)bytes);
  return CK_OK;
}

// Fills data->nearest in the quickest way that applies. Only a resident shard still has what the
// two shortcuts need from the previous step.
static ck_status find_nearest(const ck_task_context *context) {
  const ck_lloyd_step_task *task = &context->task->lloyd_step;
  const ck_dataset *data = context->data;
  if (task->n_given > 0)
    return ck_upload(data, data->nearest, task->given + context->done,
                     CK_BYTES(task->given, context->span.count));
  if (context->shard->streams)
    return ck_assign(data, context->span, context->centres, context->k, data->nearest);
  bool relabelled = false;
  if (context->model->stepped)
    CK_TRY(ck_relabel(context, task->relocated, task->n_relocated, &relabelled));
  if (relabelled)
    return CK_OK;
  return ck_yinyang_assign(&context->shard->yinyang, context->centres, context->k,
                           task->moved_share);
}

static ck_status set_distances(const ck_task_context *context) {
  return ck_paired_distances(context->data, context->centres, context->labels, false);
}

static ck_status lloyd_step(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  (void)scope;
  CK_TRY(find_nearest(context));
  const ck_update_args update = {data->matrix, data->weights, context->labels, data->nearest};
  CK_TRY(ck_accumulate(data, update, context->sums));
  return context->task->lloyd_step.set_distances ? set_distances(context) : CK_OK;
}

ck_status ck_execute_lloyd_step(ck_task_context *context) {
  const ck_lloyd_step_task *task = &context->task->lloyd_step;
  const ck_dataset *data = context->data;
  ck_shard_model *model = &context->shard->models[task->model];
  CK_TRY(ck_use_centres(context, task->centres));
  // A shard that is being rebuilt has no labels, whatever step the others are at.
  if (task->restart || model->labels == NULL)
    CK_TRY(restart(context->shard, model, task));
  context->model = model;
  const ck_cluster_sums sums = context->sums = model->sums;
  const int64_t moved = ck_weight_cell(&sums, context->k);
  CK_TRY(data->ops->memory.fill(data->backend, sums.cells + moved, 0,
                                CK_BYTES(sums.cells, sums.size - moved)));
  const uint32_t access = (task->n_given > 0 ? CK_READS_ROWS : CK_READS_PREPARED) |
                          CK_READS_WEIGHTS | CK_READS_LABELS | CK_WRITES_LABELS |
                          (task->set_distances ? CK_WRITES_DISTANCES : 0U);
  CK_TRY(ck_for_each_window(context, access, lloyd_step));
  model->stepped = true;
  return task->sums_in_backend ? CK_OK : ck_download_sums(context, task->sums);
}

static ck_status assign(ck_scope *scope, const ck_task_context *context) {
  (void)scope;
  CK_TRY(ck_assign(context->data, context->span, context->centres, context->k, context->labels));
  return context->task->assign.set_distances ? set_distances(context) : CK_OK;
}

ck_status ck_execute_assign(ck_task_context *context) {
  const ck_assign_task *task = &context->task->assign;
  ck_use_model(context, task->model);
  CK_TRY(ck_use_centres(context, task->centres));
  CK_TRY(alloc_labels(context->shard, &context->shard->models[task->model]));
  const uint32_t access =
      CK_READS_PREPARED | CK_WRITES_LABELS | (task->set_distances ? CK_WRITES_DISTANCES : 0U);
  return ck_for_each_window(context, access, assign);
}

ck_status ck_execute_fetch_labels(ck_task_context *context) {
  const ck_fetch_labels_task *task = &context->task->fetch_labels;
  return ck_copy_to_host(context->shard, task->labels, context->shard->models[task->model].labels,
                         CK_BYTES(task->labels, task->rows));
}
