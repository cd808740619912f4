// Brings a shard's rows into its back end, checked and scaled: once, or for each task anew.
#include "core/shard/shard.h"

#include "core/io/load.h"

void ck_shard_open(ck_shard *shard, ck_backend *backend, const ck_input *input, int64_t first,
                   int64_t rows, int64_t budget) {
  *shard = (ck_shard){.source = ck_source_slice(input->source, first, rows),
                      .weights = input->weights == NULL ? NULL : input->weights + first,
                      .precision = input->precision,
                      .budget = budget,
                      .memory = ck_scope_open(backend),
                      .data = {.backend = backend, .ops = backend->ops, .metric = input->metric},
                      .pruner = {.memory = ck_scope_open(backend)}};
  for (int32_t i = 0; i < CK_MOST_MODELS; i++)
    shard->models[i].memory = ck_scope_open(backend);
}

void ck_shard_close(ck_shard *shard) {
  (void)ck_scope_close(&shard->pruner.memory, CK_OK);
  for (int32_t i = 0; i < CK_MOST_MODELS; i++)
    (void)ck_scope_close(&shard->models[i].memory, CK_OK);
  (void)ck_scope_close(&shard->memory, CK_OK);
}

static ck_matrix take_matrix(ck_scope *scope, int64_t rows, int32_t columns, ck_cell type) {
  ck_matrix matrix = {.rows = rows, .columns = columns, .type = type};
  matrix.cells = ck_scope_take(scope, rows * columns, (size_t)ck_cell_size(type));
  if (ck_is_narrow(&matrix))
    matrix.spare =
        CK_TAKE_HOST(scope, double, (int64_t)CK_SPARE_ROWS *columns * scope->backend->threads);
  else
    matrix.values = matrix.cells;
  return matrix;
}

// Decides whether the rows stay, and if so loads them.
static ck_status move_in(ck_shard *shard) {
  ck_scope *memory = &shard->memory;
  ck_data *data = &shard->data;
  const ck_source *source = &shard->source;
  const ck_input input = {.source = source, .precision = shard->precision};
  if (!shard->at_home && !shard->streams)
    shard->streams = shard->needs.neighbours > 0 ||
                     ck_resident_bytes(data->backend, &input, &shard->needs, source->rows) >
                         (double)shard->budget;
  shard->window_rows = shard->streams
                           ? ck_window_rows(data->backend, &input, &shard->needs, shard->budget)
                           : source->rows;
  const int64_t rows = ck_min(shard->window_rows, source->rows);
  const bool compressed = !shard->streams && ck_compresses(data->backend, source, &shard->needs);
  if (compressed)
    CK_TRY(data->ops->compress(data->backend, memory, source, shard->precision, &data->matrix));
  else
    data->matrix = take_matrix(memory, rows, source->columns, shard->precision);
  if (data->metric == CK_METRIC_COSINE && ck_is_narrow(&data->matrix))
    shard->lengths = CK_TAKE(memory, double, rows);
  data->nearest = CK_TAKE(memory, int32_t, rows);
  data->distances = CK_TAKE(memory, double, rows);
  data->weighted = shard->weights != NULL;
  data->weights = data->weighted ? CK_TAKE(memory, double, rows) : NULL;
  data->ranges = CK_TAKE_HOST(memory, ck_range, source->columns);
  if (shard->streams) {
    shard->window_labels = CK_TAKE(memory, int32_t, rows);
    shard->host_distances = CK_TAKE_HOST(memory, double, source->rows);
  }
  CK_TRY(ck_scope_check(memory));
  if (!shard->streams && shard->weights != NULL)
    CK_TRY(ck_put(data, data->weights, shard->weights, CK_BYTES(shard->weights, rows)));
  return shard->streams || compressed ? CK_OK : ck_load_rows(data->backend, source, data->matrix);
}

static ck_status rescale(const ck_data *data) {
  CK_SWEEP(data, ck_all_rows(data), 0,
           data->ops->rescale(data->backend, data->matrix, block.span, data->shift))
  return CK_OK;
}

// Scales or normalises rows as they were loaded, and widens the reply's ranges to hold them.
static ck_status condition(const ck_shard *shard, ck_data *data, int64_t done,
                           ck_survey_reply *reply) {
  const int32_t columns = data->matrix.columns;
  if (data->metric == CK_METRIC_COSINE) {
    CK_TRY(ck_survey(data, data->matrix, reply->ranges));
    reply->finite = reply->finite && ck_joined(reply->ranges, columns).high <= CK_FINITE_HIGH;
    if (!reply->finite)
      return CK_OK;
    int32_t zero_row = INT32_MAX;
    data->matrix.lengths = shard->lengths;
    CK_TRY(ck_make_units(data, data->matrix, &zero_row));
    if (zero_row != INT32_MAX) {
      reply->zero_row = ck_min(reply->zero_row, done + zero_row);
      return CK_OK;
    }
  } else if (data->shift != 0) {
    CK_TRY(rescale(data));
  }
  CK_TRY(ck_survey(data, data->matrix, reply->ranges));
  reply->finite = reply->finite && ck_joined(reply->ranges, columns).high <= CK_FINITE_HIGH;
  return CK_OK;
}

ck_status ck_serve_survey(ck_visit *visit) {
  ck_shard *shard = visit->shard;
  ck_survey_reply *reply = visit->task->out;

  *reply = (ck_survey_reply){.zero_row = INT32_MAX, .finite = true};
  if (shard->data.ranges == NULL) {
    memcpy(&shard->needs, visit->task->in, sizeof shard->needs);
    CK_TRY(move_in(shard));
  }
  shard->data.shift = visit->task->order.shift;
  if (!shard->streams)
    return condition(shard, &shard->data, 0, reply);
  const int32_t columns = shard->source.columns;
  ck_range *all = shard->data.ranges;
  for (int32_t j = 0; j < columns; j++)
    all[j] = ck_range_empty();
  for (int64_t done = 0; reply->finite && done < shard->source.rows;) {
    ck_data data = shard->data;
    data.matrix.rows = ck_min(data.matrix.rows, shard->source.rows - done);
    const ck_source part = ck_source_slice(&shard->source, done, data.matrix.rows);
    CK_TRY(ck_load_rows(data.backend, &part, data.matrix));
    CK_TRY(condition(shard, &data, done, reply));
    for (int32_t j = 0; j < columns; j++)
      all[j] = ck_range_join(all[j], reply->ranges[j]);
    done += data.matrix.rows;
  }
  memcpy(reply->ranges, all, (size_t)columns * sizeof *all);
  return CK_OK;
}

ck_status ck_serve_prepare(ck_visit *visit) {
  ck_shard *shard = visit->shard;
  ck_data *data = &shard->data;
  const int32_t columns = shard->source.columns;
  const ck_range *ranges = visit->task->in;
  double *origin = CK_TAKE(&shard->memory, double, columns);
  CK_TRY(ck_scope_check(&shard->memory));
  CK_TRY(ck_put(data, origin, ranges + columns, CK_BYTES(origin, columns)));
  memcpy(data->ranges, ranges, (size_t)columns * sizeof *ranges);
  data->frame = (ck_frame){origin, visit->task->order.number};
  data->weight_range = visit->task->order.range;
  return shard->streams ? CK_OK : ck_prepare(data);
}

static bool may_change(const ck_source *source) {
  for (int32_t i = 0; i < source->n_parts; i++)
    if (source->parts[i].reader != NULL)
      return true;
  return false;
}

// A file can change between passes, and the exact sums have room only for the ranges first seen.
static ck_status load_window(ck_scope *scope, const ck_visit *visit, const int32_t *list,
                             ck_data *data) {
  const ck_shard *shard = visit->shard;
  const int64_t rows = data->matrix.rows;
  const int32_t columns = data->matrix.columns;
  ck_source part = ck_source_slice(&shard->source, list == NULL ? visit->done : 0, rows);
  int32_t *kept = list == NULL ? NULL : CK_TAKE_HOST(scope, int32_t, rows);
  ck_survey_reply *seen = ck_arena_take(&scope->host, ck_survey_bytes(columns), 1);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; list != NULL && i < rows; i++)
    kept[i] = (int32_t)ck_source_original_row(&shard->source, list[i]);
  part.kept = list == NULL ? part.kept : kept;
  *seen = (ck_survey_reply){.zero_row = INT32_MAX, .finite = true};
  CK_TRY(ck_load_rows(data->backend, &part, data->matrix));
  if (data->metric == CK_METRIC_L2 && !may_change(&part))
    return data->shift == 0 ? CK_OK : rescale(data);
  CK_TRY(condition(shard, data, 0, seen));
  bool same = seen->finite && seen->zero_row == INT32_MAX;
  for (int32_t j = 0; same && j < columns; j++)
    same =
        seen->ranges[j].low >= data->ranges[j].low && seen->ranges[j].high <= data->ranges[j].high;
  return same ? CK_OK
              : ck_fail(data->backend->error, CK_ERROR_ARGUMENT,
                        "The rows changed while they were in use. Leave their file as it is until "
                        "the call has returned.");
}

// One of the host's values for each row of the window.
static ck_status put_values(ck_scope *scope, const ck_visit *visit, const int32_t *list,
                            const double *host, double *to) {
  const int64_t rows = visit->span.count;
  double *picked = list == NULL ? NULL : CK_TAKE_HOST(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; list != NULL && i < rows; i++)
    picked[i] = host[list[i]];
  return ck_put(visit->data, to, list == NULL ? host + visit->done : picked, CK_BYTES(to, rows));
}

static ck_status pass_window(ck_scope *scope, const ck_visit *visit, ck_data *data, uint32_t uses,
                             ck_step step) {
  const ck_shard *shard = visit->shard;
  const int32_t model = visit->task->order.model;
  const int32_t *list = uses & CK_LISTED ? visit->task->rows + visit->done : NULL;
  int32_t *labels = visit->labels == NULL ? NULL : shard->models[model].labels + visit->done;
  const int64_t rows = visit->span.count;
  CK_TRY(ck_poll(data));
  if (uses & CK_ROWS)
    CK_TRY(load_window(scope, visit, list, data));
  if ((uses & CK_FILTER) == CK_FILTER)
    CK_TRY(ck_prepare(data));
  if (uses & CK_WEIGHTS && shard->weights != NULL)
    CK_TRY(put_values(scope, visit, list, shard->weights, data->weights));
  if (uses & CK_DISTANCES)
    CK_TRY(put_values(scope, visit, list, shard->host_distances, data->distances));
  if (uses & CK_LABELS && labels != NULL)
    CK_TRY(ck_put(data, visit->labels, labels, CK_BYTES(labels, rows)));
  CK_TRY(step(scope, visit));
  if (uses & CK_NEW_LABELS)
    CK_TRY(ck_get(data, labels, visit->labels, CK_BYTES(labels, rows)));
  return uses & CK_NEW_DISTANCES ? ck_get(data, shard->host_distances + visit->done,
                                          data->distances, CK_BYTES(data->distances, rows))
                                 : CK_OK;
}

static ck_status stream(ck_visit *visit, uint32_t uses, ck_step step) {
  const ck_shard *shard = visit->shard;
  const int64_t rows = uses & CK_LISTED ? visit->task->order.count : shard->source.rows;
  visit->labels = visit->task->order.model == CK_NO_MODEL ? NULL : shard->window_labels;
  for (visit->done = 0; visit->done < rows; visit->done += visit->span.count) {
    ck_data data = shard->data;
    data.matrix.rows = ck_min(data.matrix.rows, rows - visit->done);
    visit->data = &data;
    visit->span = ck_all_rows(&data);
    ck_scope scope = ck_scope_open(data.backend);
    const ck_status status = pass_window(&scope, visit, &data, uses, step);
    visit->data = &shard->data;
    CK_TRY(ck_scope_close(&scope, status));
  }
  return CK_OK;
}

ck_status ck_walk(ck_visit *visit, uint32_t uses, ck_step step) {
  const ck_shard *shard = visit->shard;
  const ck_order *order = &visit->task->order;
  if (shard->streams)
    return stream(visit, uses, step);
  visit->labels = order->model == CK_NO_MODEL ? NULL : shard->models[order->model].labels;
  visit->span = ck_all_rows(visit->data);
  if (uses & CK_LISTED) {
    int32_t *list = CK_TAKE(visit->scope, int32_t, order->count);
    CK_TRY(ck_scope_check(visit->scope));
    CK_TRY(ck_put(visit->data, list, visit->task->rows, CK_BYTES(list, order->count)));
    visit->span = (ck_span){0, order->count, list};
  }
  return visit->span.count == 0 ? CK_OK : step(visit->scope, visit);
}
