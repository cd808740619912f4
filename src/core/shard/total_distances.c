// Every pair needs its reference distance, so no filter helps. Rows of any form are copied to dense
// columns, block by block, and the back end sees only those.
#include "core/shard/total_distances.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/local/dataset.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

// On the host, a thread's share of a block takes about a tenth of a second. A GPU cuts its own
// launches, and needs many rows to be busy.
static ck_status choose_block_rows(const ck_task_context *context, int64_t *rows) {
  const ck_dataset *data = context->data;
  const int64_t columns = data->matrix.columns;
  const int64_t row_bytes =
      (2 * columns + context->task->total_distances.segments) * (int64_t)sizeof(double);
  if (data->ops->array.on_host) {
    // A root takes as long as 24 columns, and an angle as 200.
    const int64_t terms =
        (columns + (context->task->total_distances.angles ? 200 : 24)) * context->k;
    const int64_t each = ck_min((1 << 21) / row_bytes, (1 << 29) / terms);
    *rows = ck_round_up(ck_max(each, 1), 32) * data->backend->threads;
    return CK_OK;
  }
  int64_t bytes = 0;
  CK_TRY(data->ops->memory.free_bytes(data->backend, &bytes));
  *rows = ck_max(1, ck_min(bytes / 4, 1 << 30) / row_bytes);
  return CK_OK;
}

static ck_status total_in_window(ck_scope *scope, const ck_task_context *context) {
  const ck_total_distances_task *task = &context->task->total_distances;
  const ck_dataset *data = context->data;
  const int32_t columns = data->matrix.columns;
  int32_t *ends = CK_ALLOC(scope, int32_t, task->segments);
  double *weights = task->weighted ? CK_ALLOC(scope, double, context->k) : NULL;
  int64_t most = 0;
  CK_TRY(choose_block_rows(context, &most));
  most = ck_min(most, data->matrix.rows);
  int32_t *list = CK_ALLOC_HOST(scope, int32_t, most);
  double *by_row = CK_ALLOC(scope, double, (most * columns));
  double *by_column = CK_ALLOC(scope, double, (most * columns));
  double *totals = CK_ALLOC(scope, double, (most * task->segments));
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(data, ends, task->ends, CK_BYTES(ends, task->segments)));
  if (task->weighted)
    CK_TRY(ck_upload(data, weights, task->weights, CK_BYTES(weights, context->k)));
  for (int64_t first = 0; first < data->matrix.rows; first += most) {
    const int64_t rows = ck_min(most, data->matrix.rows - first);
    const ck_totals_args args = {by_column, rows, ck_doubles(context->centres, context->k, columns),
                                 weights,   ends, task->angles,
                                 totals};
    CK_TRY(ck_poll(data));
    for (int64_t i = 0; i < rows; i++)
      list[i] = (int32_t)(first + i);
    CK_TRY(ck_gather(data, data->matrix, list, rows, by_row));
    CK_TRY(data->ops->matrix.transpose(data->backend, ck_doubles(by_row, rows, columns), 0,
                                       by_column));
    CK_TRY(data->ops->kmeans.total_distances(data->backend, args));
    if (rows == task->rows)
      return ck_download(data, task->totals, totals, CK_BYTES(totals, rows * task->segments));
    for (int64_t segment = 0; segment < task->segments; segment++)
      CK_TRY(ck_download(data, task->totals + segment * task->rows + context->done + first,
                         totals + segment * rows, CK_BYTES(totals, rows)));
  }
  return CK_OK;
}

ck_status ck_execute_total_distances(ck_task_context *context) {
  CK_TRY(ck_use_centres(context, context->task->total_distances.centres));
  return ck_for_each_window(context, CK_READS_ROWS, total_in_window);
}
