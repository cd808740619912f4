// Carries out a task on a shard: each kind is a step on a window, and what comes before and after.
#include "core/shard/shard.h"

#include "core/math/normalise.h"

// The part of the reply that belongs to the window, at `size` bytes a row.
static void *reply_at(const ck_visit *visit, int64_t size) {
  return (char *)visit->task->out + visit->done * size;
}

static ck_status fetch(ck_scope *scope, const ck_visit *visit, ck_matrix matrix) {
  const int64_t cells = visit->span.count * matrix.columns;
  double *rows = CK_TAKE(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(visit->data->ops->gather(scope->backend, matrix, visit->span, rows));
  return ck_get(visit->data, reply_at(visit, CK_BYTES(rows, matrix.columns)), rows,
                CK_BYTES(rows, cells));
}

static ck_matrix distances_of(const ck_data *data) {
  return ck_doubles(data->distances, data->matrix.rows, 1);
}

static ck_status gather(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  if (visit->shard->at_home)
    return data->ops->gather(data->backend, data->matrix, visit->span, visit->task->out);
  return fetch(scope, visit, data->matrix);
}

static ck_status look_up(ck_scope *scope, const ck_visit *visit) {
  return fetch(scope, visit, distances_of(visit->data));
}

static ck_status label(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  const int64_t count = visit->span.count;
  int32_t *nearest = CK_TAKE(scope, int32_t, count);
  const ck_gauge gauge = {data->matrix, visit->centres, nearest, CK_TAKE(scope, double, count),
                          false};
  int32_t *labels = CK_TAKE_HOST(scope, int32_t, count);
  double *distances = CK_TAKE_HOST(scope, double, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_assign(data, visit->span, visit->centres, visit->task->order.k, nearest));
  CK_SWEEP(data, visit->span, 0, data->ops->measure(data->backend, gauge, block.span))
  CK_TRY(ck_get(data, labels, nearest, CK_BYTES(labels, count)));
  CK_TRY(ck_get(data, distances, gauge.distances, CK_BYTES(distances, count)));
  ck_pair *pairs = reply_at(visit, sizeof *pairs);
  for (int64_t i = 0; i < count; i++)
    pairs[i] = (ck_pair){0, labels[i], distances[i]};
  return CK_OK;
}

static int64_t pair_capacity(const ck_task *task) {
  return (task->order.out_bytes - (int64_t)sizeof(ck_below_reply)) / (int64_t)sizeof(ck_pair);
}

static ck_status below(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  ck_below_reply *reply = visit->task->out;
  const int64_t room = pair_capacity(visit->task) - reply->count;
  if (room < 0)
    return CK_OK;
  const ck_pairs found = {CK_TAKE(scope, ck_pair, room), CK_TAKE(scope, int64_t, 1), room};
  double *limits = CK_TAKE(scope, double, visit->span.count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(data->ops->gather(data->backend, distances_of(data), visit->span, limits));
  int64_t count = 0;
  CK_TRY(ck_find_below(data, visit->span, visit->centres, visit->task->order.k, limits, found,
                       &count));
  ck_pair *pairs = reply->pairs + reply->count;
  reply->count += count;
  if (count > room || count == 0)
    return CK_OK;
  CK_TRY(ck_get(data, pairs, found.pairs, CK_BYTES(pairs, count)));
  for (int64_t i = 0; i < count; i++)
    pairs[i].slot += (int32_t)visit->done;
  return CK_OK;
}

static ck_status serve_below(ck_visit *visit) {
  ck_below_reply *reply = visit->task->out;
  reply->count = 0;
  CK_TRY(ck_walk(visit, CK_LISTED | CK_FILTER | CK_DISTANCES, below));
  const int64_t pairs = reply->count > pair_capacity(visit->task) ? 0 : reply->count;
  visit->task->order.out_bytes = (int64_t)sizeof *reply + CK_BYTES(reply->pairs, pairs);
  return CK_OK;
}

// Sums take consecutive rows, so listed ones are copied together, a few at a time.
static ck_status batch(ck_scope *scope, const ck_visit *visit) {
  enum { COPIED_CELLS = 1 << 22 };
  const ck_data *data = visit->data;
  const ck_span span = visit->span;
  int32_t *nearest = CK_TAKE(scope, int32_t, span.count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_assign(data, span, visit->centres, visit->task->order.k, nearest));
  if (span.list == NULL)
    return ck_accumulate(data, (ck_moves){data->matrix, data->weights, NULL, nearest},
                         visit->stats);
  const int32_t columns = data->matrix.columns;
  const int64_t step = ck_clamp(COPIED_CELLS / columns, 1, span.count);
  double *rows = CK_TAKE(scope, double, step *columns);
  double *weights = data->weights == NULL ? NULL : CK_TAKE(scope, double, step);
  CK_TRY(ck_scope_check(scope));
  for (int64_t done = 0; done < span.count; done += step) {
    const ck_span part = {0, ck_min(step, span.count - done), span.list + done};
    CK_TRY(data->ops->gather(data->backend, data->matrix, part, rows));
    if (weights != NULL)
      CK_TRY(data->ops->gather(data->backend, ck_doubles(data->weights, data->matrix.rows, 1), part,
                               weights));
    const ck_moves moves = {ck_doubles(rows, part.count, columns), weights, NULL, nearest + done};
    CK_TRY(ck_accumulate(data, moves, visit->stats));
  }
  return CK_OK;
}

static ck_status reply_with_stats(const ck_visit *visit) {
  return ck_get(visit->data, visit->task->out, visit->stats.cells,
                CK_BYTES(visit->stats.cells, visit->stats.size));
}

static ck_status serve_batch(ck_visit *visit) {
  const ck_data *data = visit->data;
  CK_TRY(ck_stats_open(visit->scope, data, data->ranges, data->matrix.columns, visit->task->order.k,
                       &visit->stats));
  CK_TRY(ck_walk(visit, CK_LISTED | CK_FILTER | CK_WEIGHTS, batch));
  return reply_with_stats(visit);
}

static ck_status measure(ck_scope *scope, const ck_visit *visit) {
  (void)scope;
  return ck_measure(visit->data, visit->centres, visit->labels, false);
}

static ck_status level(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  const int32_t k = visit->task->order.k;
  const ck_matrix table = ck_doubles(CK_TAKE(scope, double, k), k, 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_put(data, table.values, visit->task->in, CK_BYTES(table.values, k)));
  CK_SWEEP(data, ((ck_span){0, data->matrix.rows, visit->labels}), 0,
           data->ops->gather(data->backend, table, block.span, data->distances))
  return CK_OK;
}

static ck_status cover(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  (void)scope;
  CK_TRY(ck_assign(data, visit->span, visit->centres, visit->task->order.k, data->nearest));
  return ck_measure(data, visit->centres, data->nearest, true);
}

// Angles are taken on the host, whose arcsine is not the GPU's. Lengths stay scaled, since one of
// them may overflow where their mean does not.
static ck_status unsquare(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  const int64_t rows = data->matrix.rows;
  double *distances = CK_TAKE_HOST(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_get(data, distances, data->distances, CK_BYTES(distances, rows)));
  for (int64_t i = 0; i < rows; i++)
    distances[i] =
        data->metric == CK_METRIC_COSINE ? ck_angle(sqrt(distances[i])) : sqrt(distances[i]);
  return ck_put(data, data->distances, distances, CK_BYTES(distances, rows));
}

static ck_status measure_if_asked(ck_scope *scope, const ck_visit *visit) {
  return visit->task->order.flags & CK_MEASURING ? measure(scope, visit) : CK_OK;
}

static ck_status assign(ck_scope *scope, const ck_visit *visit) {
  CK_TRY(ck_assign(visit->data, visit->span, visit->centres, visit->task->order.k, visit->labels));
  return measure_if_asked(scope, visit);
}

// Labels the rows and brings the sums up to date from those that moved.
static ck_status partial(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  const ck_order *order = &visit->task->order;
  bool relabelled = false;
  if (visit->shard->streams)
    CK_TRY(ck_assign(data, visit->span, visit->centres, order->k, data->nearest));
  else if (!(order->flags & CK_RESTART))
    CK_TRY(ck_relabel(visit, &relabelled));
  if (!visit->shard->streams && !relabelled)
    CK_TRY(ck_pruner_label(&visit->shard->pruner, visit->centres, order->k, order->number));
  const ck_moves moves = {data->matrix, data->weights, visit->labels, data->nearest};
  CK_TRY(ck_accumulate(data, moves, visit->stats));
  return measure_if_asked(scope, visit);
}

static ck_status take_labels(const ck_shard *shard, ck_labelling *model) {
  const int64_t rows = shard->source.rows;
  (void)ck_scope_close(&model->memory, CK_OK);
  model->labels = shard->streams ? CK_TAKE_HOST(&model->memory, int32_t, rows)
                                 : CK_TAKE(&model->memory, int32_t, rows);
  return ck_scope_check(&model->memory);
}

// At home the sums are kept in the reply, which stays as it is between passes.
static ck_status restart(ck_shard *shard, ck_labelling *model, const ck_task *task) {
  const ck_data *data = &shard->data;
  const int64_t bytes = CK_BYTES(model->labels, shard->source.rows);
  ck_pruner_restart(&shard->pruner, data, shard->needs.yinyang_t, shard->needs.force_bounds);
  CK_TRY(take_labels(shard, model));
  model->stats.cells = shard->at_home ? task->out : NULL;
  CK_TRY(ck_stats_reopen(&model->memory, data, data->ranges, data->matrix.columns, task->order.k,
                         &model->stats));
  if (!shard->streams)
    return data->ops->fill(data->backend, model->labels, -1, bytes);
  memset(model->labels, -1, (size_t)bytes);
  return CK_OK;
}

static uint32_t new_distances(const ck_visit *visit) {
  return visit->task->order.flags & CK_MEASURING ? CK_NEW_DISTANCES : 0;
}

static ck_status serve_partial(ck_visit *visit) {
  const ck_order *order = &visit->task->order;
  const ck_data *data = visit->data;
  ck_labelling *model = &visit->shard->models[order->model];
  if (model->labels == NULL) // as in a shard that is being rebuilt
    visit->task->order.flags |= CK_RESTART;
  if (order->flags & CK_RESTART)
    CK_TRY(restart(visit->shard, model, visit->task));
  const ck_stats stats = visit->stats = model->stats;
  const int64_t moved = ck_weight_cell(&stats, order->k);
  CK_TRY(data->ops->fill(data->backend, stats.cells + moved, 0,
                         CK_BYTES(stats.cells, stats.size - moved)));
  CK_TRY(ck_walk(visit, CK_FILTER | CK_WEIGHTS | CK_LABELS | CK_NEW_LABELS | new_distances(visit),
                 partial));
  return visit->shard->at_home ? CK_OK : reply_with_stats(visit);
}

static ck_status serve_assign(ck_visit *visit) {
  CK_TRY(take_labels(visit->shard, &visit->shard->models[visit->task->order.model]));
  return ck_walk(visit, CK_FILTER | CK_NEW_LABELS | new_distances(visit), assign);
}

static ck_status farthest(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  const int32_t k = visit->task->order.k;
  const ck_outliers outliers = {
      data->matrix.rows,         visit->labels, data->distances, data->weights, k,
      CK_TAKE(scope, ck_pair, k)};
  ck_pair *found = CK_TAKE_HOST(scope, ck_pair, k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(data->ops->farthest(data->backend, outliers));
  CK_TRY(ck_get(data, found, outliers.farthest, CK_BYTES(found, k)));
  ck_merge_farthest(visit->task->out, found, k, visit->done);
  return CK_OK;
}

static ck_status range(ck_scope *scope, const ck_visit *visit) {
  ck_range *all = visit->task->out;
  ck_range found = ck_range_empty();
  (void)scope;
  CK_TRY(ck_survey(visit->data, distances_of(visit->data), &found));
  *all = visit->done == 0 ? found : ck_range_join(*all, found);
  return CK_OK;
}

static ck_status tally(ck_scope *scope, const ck_visit *visit) {
  const ck_data *data = visit->data;
  const double *weights = visit->task->order.flags & CK_UNWEIGHTED ? NULL : data->weights;
  (void)scope;
  return ck_accumulate(data, (ck_moves){distances_of(data), weights, NULL, visit->labels},
                       visit->stats);
}

static ck_status serve_tally(ck_visit *visit) {
  const ck_order *order = &visit->task->order;
  const ck_data data = order->flags & CK_UNWEIGHTED ? ck_unweighted(visit->data) : *visit->data;
  CK_TRY(ck_stats_open(visit->scope, &data, &order->range, 1, order->k, &visit->stats));
  CK_TRY(ck_walk(visit, CK_DISTANCES | CK_LABELS | CK_WEIGHTS, tally));
  return reply_with_stats(visit);
}

// A streamed shard has them on the host already.
static ck_status hand_over(const ck_visit *visit, const void *values) {
  const ck_task *task = visit->task;
  if (!visit->shard->streams)
    return ck_get(visit->data, task->out, values, task->order.out_bytes);
  memcpy(task->out, values, (size_t)task->order.out_bytes);
  return CK_OK;
}

static ck_status serve(ck_visit *visit) {
  ck_shard *shard = visit->shard;
  const ck_order *order = &visit->task->order;
  if (order->cells > 0 && !shard->at_home && order->kind != CK_TASK_SEARCH) {
    double *centres = CK_TAKE(visit->scope, double, order->cells);
    CK_TRY(ck_scope_check(visit->scope));
    CK_TRY(ck_put(visit->data, centres, visit->centres, CK_BYTES(centres, order->cells)));
    visit->centres = centres;
  }
  switch (order->kind) {
  case CK_TASK_SURVEY:
    return ck_serve_survey(visit);
  case CK_TASK_PREPARE:
    return ck_serve_prepare(visit);
  case CK_TASK_GATHER:
    return ck_walk(visit, CK_LISTED | CK_ROWS, gather);
  case CK_TASK_LOOK_UP:
    return ck_walk(visit, CK_LISTED | CK_DISTANCES, look_up);
  case CK_TASK_LABEL:
    return ck_walk(visit, CK_LISTED | CK_FILTER, label);
  case CK_TASK_BELOW:
    return serve_below(visit);
  case CK_TASK_BATCH:
    return serve_batch(visit);
  case CK_TASK_MEASURE:
    return ck_walk(visit, CK_ROWS | CK_LABELS | CK_NEW_DISTANCES, measure);
  case CK_TASK_LEVEL:
    return ck_walk(visit, CK_LABELS | CK_NEW_DISTANCES, level);
  case CK_TASK_COVER:
    return ck_walk(visit, CK_FILTER | CK_DISTANCES | CK_NEW_DISTANCES, cover);
  case CK_TASK_UNSQUARE:
    return ck_walk(visit, CK_DISTANCES | CK_NEW_DISTANCES, unsquare);
  case CK_TASK_PARTIAL:
    return serve_partial(visit);
  case CK_TASK_ASSIGN:
    return serve_assign(visit);
  case CK_TASK_FARTHEST:
    memset(visit->task->out, 0, (size_t)order->out_bytes);
    return ck_walk(visit, CK_LABELS | CK_DISTANCES | CK_WEIGHTS, farthest);
  case CK_TASK_RANGE:
    return ck_walk(visit, CK_DISTANCES, range);
  case CK_TASK_TALLY:
    return serve_tally(visit);
  case CK_TASK_LABELS:
    return hand_over(visit, shard->models[order->model].labels);
  case CK_TASK_DISTANCES:
    return hand_over(visit, shard->streams ? shard->host_distances : shard->data.distances);
  case CK_TASK_SEARCH:
    return ck_serve_search(visit);
  default:
    return ck_serve_urn(visit);
  }
}

ck_status ck_serve(ck_shard *shard, ck_task *task) {
  ck_scope scope = ck_scope_open(shard->data.backend);
  ck_visit visit = {.shard = shard,
                    .task = task,
                    .scope = &scope,
                    .centres = task->centres,
                    .data = &shard->data};
  return ck_scope_close(&scope, serve(&visit));
}
