// Carries out a task on a shard: each kind is a step on a window, and what comes before and after.
#include "core/shard/execute.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/local/yinyang_policy.h"
#include "core/math/cluster_sums.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"
#include "core/shard/knn.h"
#include "core/shard/load.h"
#include "core/shard/relabel.h"
#include "core/shard/sample.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

// The part of the reply that belongs to the window, at `size` bytes a row.
static void *reply_at(const ck_task_context *context, int64_t size) {
  return (char *)context->task->out + context->done * size;
}

static ck_status fetch(ck_scope *scope, const ck_task_context *context, ck_matrix matrix) {
  const int64_t cells = context->span.count * matrix.columns;
  double *rows = CK_ALLOC(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(context->data->ops->matrix.gather(scope->backend, matrix, context->span, rows));
  return ck_download(context->data, reply_at(context, CK_BYTES(rows, matrix.columns)), rows,
                     CK_BYTES(rows, cells));
}

static ck_matrix distances_of(const ck_dataset *data) {
  return ck_doubles(data->distances, data->matrix.rows, 1);
}

static ck_status gather(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  if (context->shard->shares_root)
    return data->ops->matrix.gather(data->backend, data->matrix, context->span, context->task->out);
  return fetch(scope, context, data->matrix);
}

static ck_status look_up(ck_scope *scope, const ck_task_context *context) {
  return fetch(scope, context, distances_of(context->data));
}

static ck_status label(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const int64_t count = context->span.count;
  int32_t *nearest = CK_ALLOC(scope, int32_t, count);
  const ck_paired_args paired = {data->matrix, context->centres, nearest,
                                 CK_ALLOC(scope, double, count), false};
  int32_t *labels = CK_ALLOC_HOST(scope, int32_t, count);
  double *distances = CK_ALLOC_HOST(scope, double, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_assign(data, context->span, context->centres, context->task->header.k, nearest));
  CK_FOR_BLOCKS(data, context->span, 0,
                data->ops->kmeans.paired_distances(data->backend, paired, block.span))
  CK_TRY(ck_download(data, labels, nearest, CK_BYTES(labels, count)));
  CK_TRY(ck_download(data, distances, paired.distances, CK_BYTES(distances, count)));
  ck_pair *pairs = reply_at(context, sizeof *pairs);
  for (int64_t i = 0; i < count; i++)
    pairs[i] = (ck_pair){0, labels[i], distances[i]};
  return CK_OK;
}

static int64_t pair_capacity(const ck_task *task) {
  return (task->header.out_bytes - (int64_t)sizeof(ck_range_search_reply)) /
         (int64_t)sizeof(ck_pair);
}

static ck_status below(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  ck_range_search_reply *reply = context->task->out;
  const int64_t room = pair_capacity(context->task) - reply->count;
  if (room < 0)
    return CK_OK;
  const ck_pairs found = {CK_ALLOC(scope, ck_pair, room), CK_ALLOC(scope, int64_t, 1), room};
  double *limits = CK_ALLOC(scope, double, context->span.count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(data->ops->matrix.gather(data->backend, distances_of(data), context->span, limits));
  int64_t count = 0;
  CK_TRY(ck_range_search(data, context->span, context->centres, context->task->header.k, limits,
                         found, &count));
  ck_pair *pairs = reply->pairs + reply->count;
  reply->count += count;
  if (count > room || count == 0)
    return CK_OK;
  CK_TRY(ck_download(data, pairs, found.pairs, CK_BYTES(pairs, count)));
  for (int64_t i = 0; i < count; i++)
    pairs[i].query += (int32_t)context->done;
  return CK_OK;
}

static ck_status serve_below(ck_task_context *context) {
  ck_range_search_reply *reply = context->task->out;
  reply->count = 0;
  CK_TRY(ck_for_each_window(context, CK_LISTED | CK_FILTER | CK_DISTANCES, below));
  const int64_t pairs = reply->count > pair_capacity(context->task) ? 0 : reply->count;
  context->task->header.out_bytes = (int64_t)sizeof *reply + CK_BYTES(reply->pairs, pairs);
  return CK_OK;
}

// Sums take consecutive rows, so listed ones are copied together, a few at a time.
static ck_status batch(ck_scope *scope, const ck_task_context *context) {
  enum { COPIED_CELLS = 1 << 22 };
  const ck_dataset *data = context->data;
  const ck_span span = context->span;
  int32_t *nearest = CK_ALLOC(scope, int32_t, span.count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_assign(data, span, context->centres, context->task->header.k, nearest));
  if (span.list == NULL)
    return ck_accumulate(data, (ck_update_args){data->matrix, data->weights, NULL, nearest},
                         context->sums);
  const int32_t columns = data->matrix.columns;
  const int64_t step = ck_clamp(COPIED_CELLS / columns, 1, span.count);
  double *rows = CK_ALLOC(scope, double, step *columns);
  double *weights = data->weights == NULL ? NULL : CK_ALLOC(scope, double, step);
  CK_TRY(ck_scope_check(scope));
  for (int64_t done = 0; done < span.count; done += step) {
    const ck_span part = {0, ck_min(step, span.count - done), span.list + done};
    CK_TRY(data->ops->matrix.gather(data->backend, data->matrix, part, rows));
    if (weights != NULL)
      CK_TRY(data->ops->matrix.gather(
          data->backend, ck_doubles(data->weights, data->matrix.rows, 1), part, weights));
    const ck_update_args update = {ck_doubles(rows, part.count, columns), weights, NULL,
                                   nearest + done};
    CK_TRY(ck_accumulate(data, update, context->sums));
  }
  return CK_OK;
}

static ck_status reply_with_stats(const ck_task_context *context) {
  return ck_download(context->data, context->task->out, context->sums.cells,
                     CK_BYTES(context->sums.cells, context->sums.size));
}

static ck_status serve_batch(ck_task_context *context) {
  const ck_dataset *data = context->data;
  CK_TRY(ck_sums_open(context->scope, data, data->ranges, data->matrix.columns,
                      context->task->header.k, &context->sums));
  CK_TRY(ck_for_each_window(context, CK_LISTED | CK_FILTER | CK_WEIGHTS, batch));
  return reply_with_stats(context);
}

static ck_status measure(ck_scope *scope, const ck_task_context *context) {
  (void)scope;
  return ck_paired_distances(context->data, context->centres, context->labels, false);
}

static ck_status level(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const int32_t k = context->task->header.k;
  const ck_matrix table = ck_doubles(CK_ALLOC(scope, double, k), k, 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(data, table.values, context->task->in, CK_BYTES(table.values, k)));
  CK_FOR_BLOCKS(data, ((ck_span){0, data->matrix.rows, context->labels}), 0,
                data->ops->matrix.gather(data->backend, table, block.span, data->distances))
  return CK_OK;
}

static ck_status cover(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  (void)scope;
  CK_TRY(ck_assign(data, context->span, context->centres, context->task->header.k, data->nearest));
  return ck_paired_distances(data, context->centres, data->nearest, true);
}

// Angles are taken on the host, whose arcsine is not the GPU's. Lengths stay scaled, since one of
// them may overflow where their mean does not.
static ck_status unsquare(ck_scope *scope, const ck_task_context *context) {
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

static ck_status measure_if_asked(ck_scope *scope, const ck_task_context *context) {
  return context->task->header.flags & CK_MEASURING ? measure(scope, context) : CK_OK;
}

static ck_status assign(ck_scope *scope, const ck_task_context *context) {
  CK_TRY(ck_assign(context->data, context->span, context->centres, context->task->header.k,
                   context->labels));
  return measure_if_asked(scope, context);
}

// Labels the rows and brings the sums up to date from those that moved.
static ck_status partial(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const ck_task_header *header = &context->task->header;
  bool relabelled = false;
  if (context->shard->streams)
    CK_TRY(ck_assign(data, context->span, context->centres, header->k, data->nearest));
  else if (!(header->flags & CK_RESTART))
    CK_TRY(ck_relabel(context, &relabelled));
  if (!context->shard->streams && !relabelled)
    CK_TRY(
        ck_yinyang_assign(&context->shard->yinyang, context->centres, header->k, header->number));
  const ck_update_args update = {data->matrix, data->weights, context->labels, data->nearest};
  CK_TRY(ck_accumulate(data, update, context->sums));
  return measure_if_asked(scope, context);
}

static ck_status take_labels(const ck_shard *shard, ck_labelling *model) {
  const int64_t rows = shard->source.rows;
  (void)ck_scope_close(&model->memory, CK_OK);
  model->labels = shard->streams ? CK_ALLOC_HOST(&model->memory, int32_t, rows)
                                 : CK_ALLOC(&model->memory, int32_t, rows);
  return ck_scope_check(&model->memory);
}

// At home the sums are kept in the reply, which stays as it is between passes.
static ck_status restart(ck_shard *shard, ck_labelling *model, const ck_task *task) {
  const ck_dataset *data = &shard->data;
  const int64_t bytes = CK_BYTES(model->labels, shard->source.rows);
  ck_yinyang_restart(&shard->yinyang, data, shard->workload.yinyang_t,
                     shard->workload.force_bounds);
  CK_TRY(take_labels(shard, model));
  model->sums.cells = shard->shares_root ? task->out : NULL;
  CK_TRY(ck_sums_reopen(&model->memory, data, data->ranges, data->matrix.columns, task->header.k,
                        &model->sums));
  if (!shard->streams)
    return data->ops->memory.fill(data->backend, model->labels, -1, bytes);
  memset(model->labels, -1, (size_t)bytes);
  return CK_OK;
}

static uint32_t new_distances(const ck_task_context *context) {
  return context->task->header.flags & CK_MEASURING ? CK_NEW_DISTANCES : 0;
}

static ck_status serve_partial(ck_task_context *context) {
  const ck_task_header *header = &context->task->header;
  const ck_dataset *data = context->data;
  ck_labelling *model = &context->shard->models[header->model];
  if (model->labels == NULL) // as in a shard that is being rebuilt
    context->task->header.flags |= CK_RESTART;
  if (header->flags & CK_RESTART)
    CK_TRY(restart(context->shard, model, context->task));
  const ck_cluster_sums sums = context->sums = model->sums;
  const int64_t moved = ck_weight_cell(&sums, header->k);
  CK_TRY(data->ops->memory.fill(data->backend, sums.cells + moved, 0,
                                CK_BYTES(sums.cells, sums.size - moved)));
  CK_TRY(ck_for_each_window(
      context, CK_FILTER | CK_WEIGHTS | CK_LABELS | CK_NEW_LABELS | new_distances(context),
      partial));
  return context->shard->shares_root ? CK_OK : reply_with_stats(context);
}

static ck_status serve_assign(ck_task_context *context) {
  CK_TRY(take_labels(context->shard, &context->shard->models[context->task->header.model]));
  return ck_for_each_window(context, CK_FILTER | CK_NEW_LABELS | new_distances(context), assign);
}

static ck_status farthest(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const int32_t k = context->task->header.k;
  const ck_farthest_args outliers = {
      data->matrix.rows,          context->labels, data->distances, data->weights, k,
      CK_ALLOC(scope, ck_pair, k)};
  ck_pair *found = CK_ALLOC_HOST(scope, ck_pair, k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(data->ops->kmeans.farthest(data->backend, outliers));
  CK_TRY(ck_download(data, found, outliers.farthest, CK_BYTES(found, k)));
  ck_merge_farthest(context->task->out, found, k, context->done);
  return CK_OK;
}

static ck_status range(ck_scope *scope, const ck_task_context *context) {
  ck_range *all = context->task->out;
  ck_range found = ck_range_empty();
  (void)scope;
  CK_TRY(ck_column_ranges(context->data, distances_of(context->data), &found));
  *all = context->done == 0 ? found : ck_range_join(*all, found);
  return CK_OK;
}

static ck_status tally(ck_scope *scope, const ck_task_context *context) {
  const ck_dataset *data = context->data;
  const double *weights = context->task->header.flags & CK_UNWEIGHTED ? NULL : data->weights;
  (void)scope;
  return ck_accumulate(data, (ck_update_args){distances_of(data), weights, NULL, context->labels},
                       context->sums);
}

static ck_status serve_tally(ck_task_context *context) {
  const ck_task_header *header = &context->task->header;
  const ck_dataset data =
      header->flags & CK_UNWEIGHTED ? ck_unweighted(context->data) : *context->data;
  CK_TRY(ck_sums_open(context->scope, &data, &header->range, 1, header->k, &context->sums));
  CK_TRY(ck_for_each_window(context, CK_DISTANCES | CK_LABELS | CK_WEIGHTS, tally));
  return reply_with_stats(context);
}

// A streamed shard has them on the host already.
static ck_status hand_over(const ck_task_context *context, const void *values) {
  const ck_task *task = context->task;
  if (!context->shard->streams)
    return ck_download(context->data, task->out, values, task->header.out_bytes);
  memcpy(task->out, values, (size_t)task->header.out_bytes);
  return CK_OK;
}

static ck_status serve(ck_task_context *context) {
  ck_shard *shard = context->shard;
  const ck_task_header *header = &context->task->header;
  if (header->cells > 0 && !shard->shares_root && header->kind != CK_TASK_KNN) {
    double *centres = CK_ALLOC(context->scope, double, header->cells);
    CK_TRY(ck_scope_check(context->scope));
    CK_TRY(ck_upload(context->data, centres, context->centres, CK_BYTES(centres, header->cells)));
    context->centres = centres;
  }
  switch (header->kind) {
  case CK_TASK_LOAD:
    return ck_execute_load(context);
  case CK_TASK_PREPARE:
    return ck_execute_prepare(context);
  case CK_TASK_GATHER_ROWS:
    return ck_for_each_window(context, CK_LISTED | CK_ROWS, gather);
  case CK_TASK_GATHER_DISTANCES:
    return ck_for_each_window(context, CK_LISTED | CK_DISTANCES, look_up);
  case CK_TASK_NEAREST_CENTRES:
    return ck_for_each_window(context, CK_LISTED | CK_FILTER, label);
  case CK_TASK_RANGE_SEARCH:
    return serve_below(context);
  case CK_TASK_BATCH_SUMS:
    return serve_batch(context);
  case CK_TASK_PAIRED_DISTANCES:
    return ck_for_each_window(context, CK_ROWS | CK_LABELS | CK_NEW_DISTANCES, measure);
  case CK_TASK_DISTANCES_BY_LABEL:
    return ck_for_each_window(context, CK_LABELS | CK_NEW_DISTANCES, level);
  case CK_TASK_MIN_DISTANCES:
    return ck_for_each_window(context, CK_FILTER | CK_DISTANCES | CK_NEW_DISTANCES, cover);
  case CK_TASK_SQRT_DISTANCES:
    return ck_for_each_window(context, CK_DISTANCES | CK_NEW_DISTANCES, unsquare);
  case CK_TASK_LLOYD_STEP:
    return serve_partial(context);
  case CK_TASK_ASSIGN:
    return serve_assign(context);
  case CK_TASK_FARTHEST:
    memset(context->task->out, 0, (size_t)header->out_bytes);
    return ck_for_each_window(context, CK_LABELS | CK_DISTANCES | CK_WEIGHTS, farthest);
  case CK_TASK_DISTANCE_RANGE:
    return ck_for_each_window(context, CK_DISTANCES, range);
  case CK_TASK_SUM_DISTANCES:
    return serve_tally(context);
  case CK_TASK_FETCH_LABELS:
    return hand_over(context, shard->models[header->model].labels);
  case CK_TASK_FETCH_DISTANCES:
    return hand_over(context, shard->streams ? shard->host_distances : shard->data.distances);
  case CK_TASK_KNN:
    return ck_execute_knn(context);
  default:
    return ck_execute_sample(context);
  }
}

ck_status ck_shard_execute(ck_shard *shard, ck_task *task) {
  ck_scope scope = ck_scope_open(shard->data.backend);
  ck_task_context context = {.shard = shard,
                             .task = task,
                             .scope = &scope,
                             .centres = task->centres,
                             .data = &shard->data};
  return ck_scope_close(&scope, serve(&context));
}
