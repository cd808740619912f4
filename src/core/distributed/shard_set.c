// Opens a job's shards, and runs tasks on them: on this thread, on other threads, or on workers.
#include "core/distributed/shard_set.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/distributed/placement.h"
#include "core/distributed/resources.h"
#include "core/distributed/threads.h"
#include "core/local/dataset.h"
#include "core/shard/execute.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

static ck_status open_shards(ck_shard_set *shards, const ck_workload *workload, ck_error *error) {
  const ck_resources *resources = shards->resources;
  const int64_t most = ck_max_shards(resources);
  ck_shard_spec *specs = CK_ALLOC_HOST(&shards->memory, ck_shard_spec, most);
  shards->starts = CK_ALLOC_HOST(&shards->memory, int64_t, most + 1);
  shards->tasks = CK_ALLOC_HOST(&shards->memory, ck_task, most);
  CK_TRY(ck_scope_check(&shards->memory));
  CK_TRY(
      ck_place_shards(resources, shards->reader, shards->input, workload, specs, &shards->count));
  shards->starts[shards->count] = shards->input->source->rows;
  for (int32_t i = 0; i < shards->count; i++)
    shards->starts[i] = specs[i].plan.first;
  if (resources->workers > 0)
    return CK_OK;
  shards->shares_root = shards->count == 1 && !specs->plan.streams;
  if (shards->count == 1)
    ck_shard_open(&shards->single, shards->reader, shards->input, specs->plan);
  else
    CK_TRY(ck_shard_threads_open(&shards->memory, resources, shards->input, specs, shards->count,
                                 &shards->threads));
  if (shards->shares_root)
    return CK_OK;
  return resources->open(resources, CK_HOST, 0, resources->threads, &shards->root.backend, error);
}

ck_status ck_shard_set_open(ck_shard_set *shards, const ck_resources *resources,
                            const ck_input *input, const ck_workload *workload, ck_error *error) {
  *shards = (ck_shard_set){.resources = resources, .input = input};
  const int32_t device = resources->devices > 0 && resources->workers == 0 ? 0 : CK_HOST;
  CK_TRY(resources->open(resources, device, 0, resources->threads, &shards->reader, error));
  shards->reader->hooks = &input->hooks;
  shards->memory = ck_scope_open(shards->reader);
  shards->root =
      (ck_dataset){.backend = shards->reader,
                   .matrix = ck_doubles(NULL, input->source->rows, input->source->columns),
                   .metric = input->metric};
  CK_TRY(open_shards(shards, workload, error));
  shards->root.backend->hooks = &input->hooks;
  shards->root.ops = shards->root.backend->ops;
  shards->replies = ck_scope_open(shards->root.backend);
  return CK_OK;
}

void ck_describe_placement(const ck_shard_set *shards, ck_placement_stats *placement) {
  const double rows = (double)shards->root.matrix.rows;
  *placement = (ck_placement_stats){.shards = shards->count};
  for (int32_t i = 0; shards->resources->workers == 0 && i < shards->count; i++) {
    const ck_shard *shard =
        shards->threads == NULL ? &shards->single : ck_shard_of_thread(shards->threads, i);
    if (shard == NULL)
      continue;
    placement->backend_bytes += shard->data.backend->peak_bytes;
    placement->streamed += shard->streams ? (double)shard->source.rows / rows : 0;
    placement->skipped += shard->yinyang.skipped * (double)shard->source.rows / rows;
  }
}

ck_status ck_shard_set_close(ck_shard_set *shards, ck_placement_stats *placement,
                             ck_status status) {
  if (placement != NULL && status == CK_OK)
    ck_describe_placement(shards, placement);
  if (shards->threads != NULL)
    ck_shard_threads_close(shards->threads);
  ck_shard_close(&shards->single);
  (void)ck_scope_close(&shards->replies, CK_OK);
  (void)ck_scope_close(&shards->memory, CK_OK);
  if (shards->root.backend != shards->reader)
    ck_backend_close(shards->root.backend);
  ck_backend_close(shards->reader);
  return status;
}

ck_status ck_run_staged_tasks(ck_shard_set *shards) {
  const ck_resources *resources = shards->resources;
  ck_error *error = shards->reader->error;
  if (shards->threads != NULL)
    return ck_shard_threads_run(shards->threads, shards->tasks, error);
  CK_TRY(ck_poll(&shards->root));
  if (resources->workers > 0)
    return resources->exchange(resources, shards->starts, shards->tasks, shards->count, error);
  return ck_shard_execute(&shards->single, shards->tasks);
}
