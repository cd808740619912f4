// Has the shards load and check their rows, and then chooses what all must agree on: the scaling,
// the ranges of bits for the exact sums, and the filter's frame.
#include "core/distributed/load.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/collectives.h"
#include "core/distributed/frame.h"
#include "core/distributed/shard_set.h"
#include "core/io/nonfinite.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/shard/memory_plan.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

static ck_range range_of_all(const ck_shard_set *shards, const double *values, int64_t count) {
  enum { PARTS = 64 };
  ck_range parts[PARTS];
  const int32_t threads = ck_threads_for(shards->reader->threads, 4 * (double)count);
  CK_PARALLEL_FOR(threads)
  for (int64_t part = 0; part < PARTS; part++) {
    ck_range range = ck_range_empty();
    for (int64_t i = count * part / PARTS; i < count * (part + 1) / PARTS; i++)
      range = ck_range_join(range, ck_range_of(values[i]));
    parts[part] = range;
  }
  return ck_range_union(parts, PARTS);
}

// A cell that is not finite is reported before any row of zeros.
static ck_status load(ck_shard_set *shards, const ck_workload *workload) {
  const ck_source *source = shards->input->source;
  ck_dataset *root = &shards->root;
  const ck_task task = {.kind = CK_TASK_LOAD,
                        .load = {.workload = *workload, .shift = root->shift}};
  CK_TRY(ck_broadcast_task(shards, task));
  int64_t zero_row = INT32_MAX;
  for (int32_t i = 0; i < shards->count; i++) {
    const ck_load_reply *reply = shards->tasks[i].load.reply;
    const int64_t first = shards->starts[i];
    const ck_source slice = ck_source_slice(source, first, shards->starts[i + 1] - first);
    if (!reply->finite)
      return ck_fail_nonfinite(shards->reader, &slice, shards->input->precision);
    zero_row = ck_min(zero_row, first + reply->zero_row);
    for (int32_t j = 0; j < source->columns; j++)
      root->ranges[j] =
          i == 0 ? reply->ranges[j] : ck_range_join(root->ranges[j], reply->ranges[j]);
  }
  return zero_row == INT32_MAX ? CK_OK
                               : ck_fail_zero_vector(root->backend->error, CK_DATA_ZERO_ROW,
                                                     ck_source_original_row(source, zero_row));
}

// A product is below 2^high, where `high` is the sum of its factors'. Beyond these limits, a sum of
// products could overflow, or the largest could lose bits.
enum { MAX_PRODUCT_HIGH = 1000, MIN_PRODUCT_HIGH = -600 };

static int32_t shift_for_products(ck_range rows, ck_range others) {
  const int32_t other = others.high == -CK_NO_BITS ? rows.high : others.high;
  const int32_t high = rows.high + other;
  if (rows.high == -CK_NO_BITS || (high >= MIN_PRODUCT_HIGH && high <= MAX_PRODUCT_HIGH))
    return 0;
  return high > 0 ? (MAX_PRODUCT_HIGH - 1 - high) / 2
                  : (int32_t)ck_min(-high / 2, MAX_PRODUCT_HIGH - ck_max(rows.high, other));
}

int32_t ck_shift_for(ck_metric metric, ck_range rows, ck_range others) {
  const ck_range both = ck_range_join(rows, others);
  if (metric == CK_METRIC_DOT)
    return shift_for_products(rows, others);
  return ck_is_safe(both) ? 0 : CK_SAFE_HIGH - both.high;
}

static ck_status rescale(ck_shard_set *shards, const ck_workload *workload, ck_range others) {
  // Narrow rows are always within the safe range, and cannot be scaled to suit a given centre.
  if (shards->input->precision != CK_DTYPE_DOUBLE)
    return others.high <= CK_SAFE_HIGH ? CK_OK
                                       : ck_fail(shards->reader->error, CK_ERROR_ARGUMENT,
                                                 "The centres are too large for this `precision`.");
  shards->root.shift = ck_shift_for(shards->root.metric, shards->range, others);
  return shards->root.shift == 0 ? CK_OK : load(shards, workload);
}

ck_status ck_shard_set_load(ck_shard_set *shards, const ck_workload *workload, ck_targets targets) {
  const ck_input *input = shards->input;
  const int32_t columns = input->source->columns;
  ck_dataset *root = &shards->root;
  root->ranges = CK_ALLOC_HOST(&shards->memory, ck_range, columns);
  double *origin = CK_ALLOC_HOST(&shards->memory, double, columns);
  CK_TRY(ck_scope_check(&shards->memory));
  CK_TRY(load(shards, workload));
  if (input->metric != CK_METRIC_COSINE) {
    const ck_range others = targets.range != NULL ? *targets.range
                                                  : range_of_all(shards, targets.by_column,
                                                                 (int64_t)targets.count * columns);
    shards->range = ck_range_union(root->ranges, columns);
    CK_TRY(rescale(shards, workload, others));
  }
  shards->compresses =
      ck_is_search(workload) && ck_compresses(shards->reader, input->source, workload);
  root->weighted = input->weights != NULL;
  root->weight_range =
      root->weighted ? range_of_all(shards, input->weights, root->matrix.rows) : ck_range_of(1);
  CK_TRY(ck_choose_frame(shards, workload, targets, origin, &root->frame));
  const ck_task task = {.kind = CK_TASK_PREPARE,
                        .prepare = {root->ranges, root->weight_range, root->frame}};
  return ck_broadcast_task(shards, task);
}
