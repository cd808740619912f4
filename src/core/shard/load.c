// Allocates a shard's memory, and loads, checks and prepares its rows.
#include "core/shard/load.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/load.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/math/dtype.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/shard/memory_plan.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

static ck_matrix take_matrix(ck_scope *scope, int64_t rows, int32_t columns, ck_dtype type) {
  ck_matrix matrix = {.rows = rows, .columns = columns, .type = type};
  matrix.cells = ck_scope_alloc(scope, rows * columns, (size_t)ck_dtype_size(type));
  if (ck_is_narrow(&matrix))
    matrix.spare =
        CK_ALLOC_HOST(scope, double, (int64_t)CK_SPARE_ROWS *columns * scope->backend->threads);
  else
    matrix.values = matrix.cells;
  return matrix;
}

// Decides whether the rows stay, and if so loads them.
static ck_status move_in(ck_shard *shard) {
  ck_scope *memory = &shard->memory;
  ck_dataset *data = &shard->data;
  const ck_source *source = &shard->source;
  const ck_input input = {.source = source, .precision = shard->precision};
  if (!shard->shares_root && !shard->streams)
    shard->streams = shard->workload.neighbours > 0 ||
                     ck_resident_bytes(data->backend, &input, &shard->workload, source->rows) >
                         (double)shard->budget;
  shard->window_rows = shard->streams
                           ? ck_window_rows(data->backend, &input, &shard->workload, shard->budget)
                           : source->rows;
  const int64_t rows = ck_min(shard->window_rows, source->rows);
  const bool compressed = !shard->streams && ck_compresses(data->backend, source, &shard->workload);
  if (compressed)
    CK_TRY(
        data->ops->matrix.compress(data->backend, memory, source, shard->precision, &data->matrix));
  else
    data->matrix = take_matrix(memory, rows, source->columns, shard->precision);
  if (data->metric == CK_METRIC_COSINE && ck_is_narrow(&data->matrix))
    shard->lengths = CK_ALLOC(memory, double, rows);
  data->nearest = CK_ALLOC(memory, int32_t, rows);
  data->distances = CK_ALLOC(memory, double, rows);
  data->weighted = shard->weights != NULL;
  data->weights = data->weighted ? CK_ALLOC(memory, double, rows) : NULL;
  data->ranges = CK_ALLOC_HOST(memory, ck_range, source->columns);
  if (shard->streams) {
    shard->window_labels = CK_ALLOC(memory, int32_t, rows);
    shard->host_distances = CK_ALLOC_HOST(memory, double, source->rows);
  }
  CK_TRY(ck_scope_check(memory));
  if (!shard->streams && shard->weights != NULL)
    CK_TRY(ck_upload(data, data->weights, shard->weights, CK_BYTES(shard->weights, rows)));
  return shard->streams || compressed ? CK_OK : ck_load_rows(data->backend, source, data->matrix);
}

ck_status ck_execute_load(ck_task_context *context) {
  ck_shard *shard = context->shard;
  ck_load_reply *reply = context->task->out;

  *reply = (ck_load_reply){.zero_row = INT32_MAX, .finite = true};
  if (shard->data.ranges == NULL) {
    memcpy(&shard->workload, context->task->in, sizeof shard->workload);
    CK_TRY(move_in(shard));
  }
  shard->data.shift = context->task->header.shift;
  if (!shard->streams)
    return ck_condition_rows(shard, &shard->data, 0, reply);
  const int32_t columns = shard->source.columns;
  ck_range *all = shard->data.ranges;
  for (int32_t j = 0; j < columns; j++)
    all[j] = ck_range_empty();
  for (int64_t done = 0; reply->finite && done < shard->source.rows;) {
    ck_dataset data = shard->data;
    data.matrix.rows = ck_min(data.matrix.rows, shard->source.rows - done);
    const ck_source part = ck_source_slice(&shard->source, done, data.matrix.rows);
    CK_TRY(ck_load_rows(data.backend, &part, data.matrix));
    CK_TRY(ck_condition_rows(shard, &data, done, reply));
    for (int32_t j = 0; j < columns; j++)
      all[j] = ck_range_join(all[j], reply->ranges[j]);
    done += data.matrix.rows;
  }
  memcpy(reply->ranges, all, (size_t)columns * sizeof *all);
  return CK_OK;
}

ck_status ck_execute_prepare(ck_task_context *context) {
  ck_shard *shard = context->shard;
  ck_dataset *data = &shard->data;
  const int32_t columns = shard->source.columns;
  const ck_range *ranges = context->task->in;
  double *origin = CK_ALLOC(&shard->memory, double, columns);
  CK_TRY(ck_scope_check(&shard->memory));
  CK_TRY(ck_upload(data, origin, ranges + columns, CK_BYTES(origin, columns)));
  memcpy(data->ranges, ranges, (size_t)columns * sizeof *ranges);
  data->frame = (ck_frame){origin, context->task->header.number};
  data->weight_range = context->task->header.range;
  return shard->streams ? CK_OK : ck_prepare_rows(data);
}
