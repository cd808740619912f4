// Copies what a task needs of a streamed shard into the back end, window by window, and back.
#include "core/shard/window.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/io/load.h"
#include "core/local/assign.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

void ck_use_model(ck_task_context *context, int32_t model) {
  context->model = model == CK_NO_MODEL ? NULL : &context->shard->models[model];
}

ck_status ck_use_centres(ck_task_context *context, ck_task_centres centres) {
  context->centres = centres.values;
  context->k = centres.k;
  if (centres.in_backend)
    return CK_OK;
  const int64_t cells = (int64_t)centres.k * context->data->matrix.columns;
  double *copy = CK_ALLOC(context->scope, double, cells);
  CK_TRY(ck_scope_check(context->scope));
  context->centres = copy;
  return ck_upload(context->data, copy, centres.values, CK_BYTES(copy, cells));
}

ck_status ck_download_sums(const ck_task_context *context, ck_task_sums to) {
  return ck_download(context->data, to.cells, context->sums.cells, CK_BYTES(to.cells, to.size));
}

ck_status ck_copy_to_host(const ck_shard *shard, void *host, const void *values, int64_t bytes) {
  if (!shard->streams)
    return ck_download(&shard->data, host, values, bytes);
  memcpy(host, values, (size_t)bytes);
  return CK_OK;
}

ck_status ck_transform_rows(ck_shard *shard, ck_dataset *data, int64_t done, ck_load_reply *reply) {
  const int32_t columns = data->matrix.columns;
  if (data->metric == CK_METRIC_COSINE) {
    CK_TRY(ck_column_ranges(data, data->matrix, reply->ranges));
    const ck_range range = ck_range_union(reply->ranges, columns);
    reply->finite = reply->finite && range.high <= CK_FINITE_HIGH;
    if (!reply->finite)
      return CK_OK;
    if (ck_is_borrowed(&data->matrix) && !ck_is_safe(range)) {
      shard->borrowed.row_shifts = CK_ALLOC(&shard->memory, int16_t, data->matrix.rows);
      CK_TRY(ck_scope_check(&shard->memory));
    }
    int32_t zero_row = INT32_MAX;
    data->matrix.lengths = shard->lengths;
    CK_TRY(ck_normalise_rows(data, data->matrix, &zero_row));
    if (zero_row != INT32_MAX) {
      reply->zero_row = ck_min(reply->zero_row, done + zero_row);
      return CK_OK;
    }
  } else if (ck_is_borrowed(&data->matrix)) {
    shard->borrowed.shift = data->shift;
  } else if (data->shift != 0) {
    CK_TRY(ck_rescale_rows(data));
  }
  CK_TRY(ck_column_ranges(data, data->matrix, reply->ranges));
  reply->finite = reply->finite && ck_range_union(reply->ranges, columns).high <= CK_FINITE_HIGH;
  return CK_OK;
}

static bool may_change(const ck_source *source) {
  for (int32_t i = 0; i < source->n_parts; i++)
    if (source->parts[i].reader != NULL)
      return true;
  return false;
}

// A file can change between passes. The exact sums have limbs only for the ranges of bits that the
// load task found, so rows that come from a reader are checked against those each time.
static ck_status load_window(ck_scope *scope, const ck_task_context *context, const int32_t *list,
                             ck_dataset *data) {
  ck_shard *shard = context->shard;
  const int64_t rows = data->matrix.rows;
  const int32_t columns = data->matrix.columns;
  ck_source part = ck_source_slice(&shard->source, list == NULL ? context->done : 0, rows);
  int32_t *kept = list == NULL ? NULL : CK_ALLOC_HOST(scope, int32_t, rows);
  ck_load_reply *seen = ck_arena_alloc(&scope->host, ck_load_reply_bytes(columns), 1);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; list != NULL && i < rows; i++)
    kept[i] = (int32_t)ck_source_original_row(&shard->source, list[i]);
  part.kept = list == NULL ? part.kept : kept;
  *seen = (ck_load_reply){.zero_row = INT32_MAX, .finite = true};
  CK_TRY(ck_load_rows(data->backend, &part, data->matrix));
  if (data->metric != CK_METRIC_COSINE && !may_change(&part))
    return data->shift == 0 ? CK_OK : ck_rescale_rows(data);
  CK_TRY(ck_transform_rows(shard, data, 0, seen));
  bool same = seen->finite && seen->zero_row == INT32_MAX;
  for (int32_t j = 0; same && j < columns; j++)
    same =
        seen->ranges[j].low >= data->ranges[j].low && seen->ranges[j].high <= data->ranges[j].high;
  return same ? CK_OK : ck_fail_rows_changed(data->backend->error);
}

// Uploads the host's value for each row of the window.
static ck_status upload_values(ck_scope *scope, const ck_task_context *context, const int32_t *list,
                               const double *host, double *to) {
  const int64_t rows = context->span.count;
  double *picked = list == NULL ? NULL : CK_ALLOC_HOST(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; list != NULL && i < rows; i++)
    picked[i] = host[list[i]];
  return ck_upload(context->data, to, list == NULL ? host + context->done : picked,
                   CK_BYTES(to, rows));
}

static ck_status run_window(ck_scope *scope, const ck_task_context *context, ck_dataset *data,
                            uint32_t access, ck_window_fn function) {
  const ck_shard *shard = context->shard;
  const int32_t *list = context->list == NULL ? NULL : context->list->rows + context->done;
  int32_t *labels = context->model == NULL ? NULL : context->model->labels + context->done;
  const int64_t rows = context->span.count;
  CK_TRY(ck_poll(data));
  if (access & CK_READS_ROWS)
    CK_TRY(load_window(scope, context, list, data));
  if ((access & CK_READS_PREPARED) == CK_READS_PREPARED)
    CK_TRY(ck_prepare_rows(data, (ck_planned_fit){0}));
  if (access & CK_READS_WEIGHTS && shard->weights != NULL)
    CK_TRY(upload_values(scope, context, list, shard->weights, data->weights));
  if (access & CK_READS_DISTANCES)
    CK_TRY(upload_values(scope, context, list, shard->host_distances, data->distances));
  if (access & CK_READS_LABELS && labels != NULL)
    CK_TRY(ck_upload(data, context->labels, labels, CK_BYTES(labels, rows)));
  CK_TRY(function(scope, context));
  if (access & CK_WRITES_LABELS)
    CK_TRY(ck_download(data, labels, context->labels, CK_BYTES(labels, rows)));
  if (access & CK_WRITES_DISTANCES)
    CK_TRY(ck_download(data, shard->host_distances + context->done, data->distances,
                       CK_BYTES(data->distances, rows)));
  return CK_OK;
}

static ck_status run_streamed(ck_task_context *context, uint32_t access, ck_window_fn function) {
  const ck_shard *shard = context->shard;
  const int64_t rows = context->list == NULL ? shard->source.rows : context->list->count;
  context->labels = context->model == NULL ? NULL : shard->window_labels;
  for (context->done = 0; context->done < rows; context->done += context->span.count) {
    ck_dataset data = shard->data;
    data.matrix.rows = ck_min(data.matrix.rows, rows - context->done);
    context->data = &data;
    context->span = ck_all_rows(&data);
    ck_scope scope = ck_scope_open(data.backend);
    const ck_status status = run_window(&scope, context, &data, access, function);
    context->data = &shard->data;
    CK_TRY(ck_scope_close(&scope, status));
  }
  return CK_OK;
}

ck_status ck_for_each_window(ck_task_context *context, uint32_t access, ck_window_fn function) {
  if (context->shard->streams)
    return run_streamed(context, access, function);
  if (access & CK_WRITES_DISTANCES)
    context->shard->host_distances_current = false;
  context->labels = context->model == NULL ? NULL : context->model->labels;
  context->span = ck_all_rows(context->data);
  if (context->list != NULL) {
    const int64_t count = context->list->count;
    int32_t *list = CK_ALLOC(context->scope, int32_t, count);
    CK_TRY(ck_scope_check(context->scope));
    CK_TRY(ck_upload(context->data, list, context->list->rows, CK_BYTES(list, count)));
    context->span = (ck_span){0, count, list};
  }
  return context->span.count == 0 ? CK_OK : function(context->scope, context);
}
