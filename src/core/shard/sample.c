// A shard's part in weighted sampling.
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

// Each of the three tasks starts afresh, so that a rebuilt shard can take up any of them.
ck_status ck_execute_sample(ck_task_context *context) {
  const ck_shard *shard = context->shard;
  const ck_task *task = context->task;
  const ck_task_header *header = &task->header;
  const bool by_weight = header->flags & CK_BY_WEIGHT;
  ck_sampler sampler = {shard->source.rows, by_weight ? NULL : shard->host_distances,
                        shard->weights, -shard->data.weight_range.high, header->flags & CK_FLAT};
  double *copy =
      by_weight || shard->streams ? NULL : CK_ALLOC_HOST(context->scope, double, sampler.rows);
  int64_t *running =
      CK_ALLOC_HOST(context->scope, int64_t, ck_ceil_div(sampler.rows, CK_SAMPLER_BLOCK));
  CK_TRY(ck_scope_check(context->scope));
  if (copy != NULL) {
    CK_TRY(
        ck_download(context->data, copy, context->data->distances, CK_BYTES(copy, sampler.rows)));
    sampler.distances = copy;
  }
  const int32_t threads = ck_threads_for(context->data->backend->threads, 2 * (double)sampler.rows);
  if (header->kind == CK_TASK_MAX_WEIGHT) {
    *(double *)task->out = ck_max_sampling_weight(&sampler, threads);
    return CK_OK;
  }
  const int64_t total = ck_sampler_totals(&sampler, header->shift, threads, running);
  if (header->kind == CK_TASK_TOTAL_WEIGHT)
    *(int64_t *)task->out = total;
  const int64_t *tickets = task->in;
  for (int64_t i = 0; i < header->in_bytes / (int64_t)sizeof *tickets; i++)
    ((int32_t *)task->out)[i] = ck_sampler_find(&sampler, header->shift, running, tickets[i]);
  return CK_OK;
}
