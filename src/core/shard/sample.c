// A shard's part in weighted sampling, which runs on the host. No task depends on an earlier one of
// the same draw, so a shard that was rebuilt in between gives the same replies.
#include "core/shard/sample.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/local/dataset.h"
#include "core/math/weighted_sample.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

// A resident shard downloads its distances only if they have changed since it last did.
static ck_status update_host_distances(ck_shard *shard) {
  const int64_t rows = shard->source.rows;
  if (shard->streams || shard->host_distances_current)
    return CK_OK;
  if (shard->host_distances == NULL)
    shard->host_distances = CK_ALLOC_HOST(&shard->memory, double, rows);
  CK_TRY(ck_scope_check(&shard->memory));
  CK_TRY(ck_download(&shard->data, shard->host_distances, shard->data.distances,
                     CK_BYTES(shard->host_distances, rows)));
  shard->host_distances_current = true;
  return CK_OK;
}

static ck_status open_sampler(ck_shard *shard, ck_sample_by by, ck_sampler *sampler) {
  if (by != CK_SAMPLE_BY_WEIGHT)
    CK_TRY(update_host_distances(shard));
  *sampler = ck_sampler_for(by, shard->source.rows, shard->host_distances, shard->weights,
                            shard->data.weight_range);
  return CK_OK;
}

static int32_t threads_of(const ck_shard *shard) {
  return ck_threads_for(shard->data.backend->threads, 2 * (double)shard->source.rows);
}

ck_status ck_execute_max_weight(ck_task_context *context) {
  const ck_max_weight_task *task = &context->task->max_weight;
  ck_sampler sampler;
  CK_TRY(open_sampler(context->shard, task->by, &sampler));
  *task->largest = ck_max_sampling_weight(&sampler, threads_of(context->shard));
  return CK_OK;
}

// A sampler with the running totals of its integer weights.
typedef struct {
  ck_sampler sampler;
  int64_t *running;
  int64_t total;
} totals;

static ck_status find_totals(const ck_task_context *context, ck_sample_by by, int32_t shift,
                             totals *found) {
  CK_TRY(open_sampler(context->shard, by, &found->sampler));
  found->running =
      CK_ALLOC_HOST(context->scope, int64_t, ck_ceil_div(found->sampler.rows, CK_SAMPLER_BLOCK));
  CK_TRY(ck_scope_check(context->scope));
  found->total =
      ck_sampler_totals(&found->sampler, shift, threads_of(context->shard), found->running);
  return CK_OK;
}

ck_status ck_execute_total_weight(ck_task_context *context) {
  const ck_total_weight_task *task = &context->task->total_weight;
  totals found;
  CK_TRY(find_totals(context, task->by, task->shift, &found));
  *task->total = found.total;
  return CK_OK;
}

ck_status ck_execute_find_sampled(ck_task_context *context) {
  const ck_find_sampled_task *task = &context->task->find_sampled;
  totals found;
  CK_TRY(find_totals(context, task->by, task->shift, &found));
  for (int64_t i = 0; i < task->count; i++)
    task->rows[i] = ck_sampler_find(&found.sampler, task->shift, found.running, task->targets[i]);
  return CK_OK;
}
