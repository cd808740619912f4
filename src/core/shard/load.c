// Allocates a shard's memory, and loads, checks and prepares its rows.
#include "core/shard/load.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/borrowed.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/load.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/shard/memory_plan.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

static ck_matrix borrow_matrix(ck_shard *shard) {
  shard->borrowed = (ck_borrowed){.source = &shard->source};
  return (ck_matrix){.rows = shard->source.rows,
                     .columns = shard->source.columns,
                     .type = shard->precision,
                     .scratch = ck_alloc_scratch_rows(&shard->memory, shard->source.columns),
                     .borrowed = &shard->borrowed};
}

// Allocates for all rows or for one window, and loads the rows of a resident shard. It clears
// *finite if it has stopped at a cell that is not finite.
static ck_status allocate(ck_shard *shard, bool *finite) {
  ck_scope *memory = &shard->memory;
  ck_dataset *data = &shard->data;
  const ck_source *source = &shard->source;
  const int64_t rows = shard->streams ? ck_min(shard->window_rows, source->rows) : source->rows;
  const bool compressed = !shard->streams && ck_compresses(data->backend, source, &shard->workload);
  const bool borrowed = !shard->streams && ck_borrows(data->backend, source, &shard->workload);
  if (compressed)
    CK_TRY(
        data->ops->matrix.compress(data->backend, memory, source, shard->precision, &data->matrix));
  else
    data->matrix = borrowed ? borrow_matrix(shard)
                            : ck_alloc_matrix(memory, rows, source->columns, shard->precision);
  if (data->metric == CK_METRIC_COSINE && (borrowed || ck_is_narrow(&data->matrix)))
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
  if (shard->streams || compressed || borrowed)
    return CK_OK;
  return ck_load_rows_while_finite(data->backend, source, data->matrix, finite);
}

ck_status ck_execute_load(ck_task_context *context) {
  ck_shard *shard = context->shard;
  const ck_load_task *task = &context->task->load;
  ck_load_reply *reply = task->reply;
  *reply = (ck_load_reply){.zero_row = INT32_MAX, .finite = true};
  bool finite = true;
  if (shard->data.ranges == NULL) {
    shard->workload = task->workload;
    CK_TRY(allocate(shard, &finite));
  }
  reply->finite = finite;
  shard->data.shift = task->shift;
  if (!shard->streams)
    return finite ? ck_transform_rows(shard, &shard->data, 0, reply) : CK_OK;
  const int32_t columns = shard->source.columns;
  ck_range *all = shard->data.ranges;
  for (int32_t j = 0; j < columns; j++)
    all[j] = ck_range_empty();
  for (int64_t done = 0; reply->finite && done < shard->source.rows;) {
    ck_dataset data = shard->data;
    data.matrix.rows = ck_min(data.matrix.rows, shard->source.rows - done);
    const ck_source part = ck_source_slice(&shard->source, done, data.matrix.rows);
    CK_TRY(ck_load_rows(data.backend, &part, data.matrix));
    CK_TRY(ck_transform_rows(shard, &data, done, reply));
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
  const ck_prepare_task *task = &context->task->prepare;
  double *origin = CK_ALLOC(&shard->memory, double, columns);
  CK_TRY(ck_scope_check(&shard->memory));
  CK_TRY(ck_upload(data, origin, task->frame.origin, CK_BYTES(origin, columns)));
  memcpy(data->ranges, task->ranges, (size_t)columns * sizeof *task->ranges);
  data->frame = (ck_frame){origin, task->frame.scale};
  data->weight_range = task->weight_range;
  const ck_planned_fit fit = {.k = shard->workload.fits ? shard->workload.k : 0,
                              .spare_bytes = shard->spare_bytes};
  return shard->streams || ck_is_search(&shard->workload) ? CK_OK : ck_prepare_rows(data, fit);
}
