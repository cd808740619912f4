// Draws rows from all shards. Rows have integer sampling weights, and each shard owns one range of
// their running total, so the draws are the same however the rows are cut.
#include "core/distributed/sample.h"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "core/shard/sample.h"
#include "core/shard/task.h"

static ck_status sample_at_root(ck_scope *scope, const ck_dataset *data, ck_sample_by by,
                                ck_random draws, int64_t count, int32_t *rows, double *total) {
  const ck_sampler sampler =
      ck_sampler_for(by, data->matrix.rows, data->distances, data->weights, data->weight_range);
  int32_t *drawn = CK_ALLOC(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_poll(data));
  CK_TRY(data->ops->kmeans.sample(data->backend, sampler, draws, count, drawn, total));
  return *total == 0 ? CK_OK : ck_download(data, rows, drawn, CK_BYTES(rows, count));
}

// Finds the shift that makes integers of the sampling weights, and in ends[i] their total over the
// shards from 0 to i.
static ck_status find_totals(ck_shard_set *shards, ck_sample_by by, int32_t *shift, int64_t *ends) {
  CK_TRY(
      ck_broadcast_task(shards, (ck_task){.kind = CK_TASK_MAX_WEIGHT, .max_weight = {.by = by}}));
  double largest = 0;
  for (int32_t i = 0; i < shards->count; i++)
    largest = fmax(largest, *shards->tasks[i].max_weight.largest);
  *shift = ck_int_weight_shift(&(ck_sampler){.rows = shards->root.matrix.rows}, largest);
  const ck_task task = {.kind = CK_TASK_TOTAL_WEIGHT, .total_weight = {.by = by, .shift = *shift}};
  CK_TRY(ck_broadcast_task(shards, task));
  for (int32_t i = 0; i < shards->count; i++)
    ends[i] = (i > 0 ? ends[i - 1] : 0) + *shards->tasks[i].total_weight.total;
  return CK_OK;
}

static ck_status sample_from_shards(ck_scope *scope, ck_shard_set *shards, ck_sample_by by,
                                    ck_random draws, int64_t count, int32_t *rows, double *total) {
  int64_t *ends = CK_ALLOC_HOST(scope, int64_t, shards->count);
  // The draws in the order of their shards: each one's target within its shard, its number, and its
  // row.
  int64_t *targets = CK_ALLOC_HOST(scope, int64_t, count);
  int64_t *numbers = CK_ALLOC_HOST(scope, int64_t, count);
  int32_t *found = CK_ALLOC_HOST(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  int32_t shift = 0;
  CK_TRY(find_totals(shards, by, &shift, ends));
  const int64_t all = ends[shards->count - 1];
  *total = ck_scale((double)all, -shift);
  if (*total == 0)
    return CK_OK;
  CK_TRY(ck_stage_task(shards, (ck_task){.kind = CK_TASK_FIND_SAMPLED, .find_sampled.count = 0}));
  int64_t placed = 0;
  for (int32_t i = 0; i < shards->count; i++) {
    const int64_t before = i > 0 ? ends[i - 1] : 0;
    const int64_t first = placed;
    for (int64_t draw = 0; draw < count; draw++) {
      const int64_t target = (int64_t)ck_mulhi(ck_random_at(draws, draw), (uint64_t)all);
      if (target < before || target >= ends[i])
        continue;
      rows[draw] = (int32_t)shards->starts[i];
      numbers[placed] = draw;
      targets[placed++] = target - before;
    }
    shards->tasks[i].find_sampled =
        (ck_find_sampled_task){by, shift, placed - first, targets + first, found + first};
  }
  CK_TRY(ck_run_staged_tasks(shards));
  for (int64_t i = 0; i < placed; i++)
    rows[numbers[i]] += found[i];
  return CK_OK;
}

ck_status ck_sample_weighted(ck_shard_set *shards, ck_sample_by by, ck_random *random,
                             int64_t count, int32_t *rows, double *total) {
  const ck_random draws = {ck_random_bits(random)};
  ck_scope scope = ck_scope_open(shards->root.backend);
  return ck_scope_close(
      &scope, shards->shares_root
                  ? sample_at_root(&scope, &shards->single.data, by, draws, count, rows, total)
                  : sample_from_shards(&scope, shards, by, draws, count, rows, total));
}
