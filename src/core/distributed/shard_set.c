// Cuts a job's rows into shards, places them, and hands them their tasks.
#include "core/distributed/shard_set.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/distributed/threads.h"
#include "core/local/dataset.h"
#include "core/shard/execute.h"
#include "core/shard/memory_plan.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"

enum {
  // While one lane of a card waits for its kernels or for the host, the other uses the bus.
  STREAMING_LANES = 2,
  WINDOW_BYTES = 3 << 28, // for those lanes
  // Fewer resident rows than one in this many save less than larger windows do.
  LEAST_RESIDENT_SHARE = 8,
  // A job this small is not worth asking how much room there is.
  SMALL_BYTES = 1 << 24
};

typedef struct {
  const ck_shard_set *shards;
  const ck_workload *workload;
  int64_t divided; // a search's queries do not count, and go with the last shard
  ck_shard_spec *specs;
  int32_t count;
  bool fits; // the rows of the latest place
  int64_t window_rows;
} shard_plan;

static int64_t cut(int64_t rows, int64_t part, int64_t parts) {
  return rows * part / parts;
}

// Cuts rows into shards that share a budget. Lane 0 is the calling thread's, and the others are
// dealt across all cards, so that one card can stand in for several.
static void add_posts(shard_plan *plan, ck_shard_spec all, int32_t shards) {
  for (int32_t i = 0; i < shards; i++) {
    ck_shard_spec spec = all;
    spec.first += cut(all.rows, i, shards);
    spec.rows = all.first + cut(all.rows, i + 1, shards) - spec.first;
    spec.stream_slot = 1 + plan->count % CK_SHARD_STREAM_SLOTS;
    spec.budget /= shards;
    if (spec.rows > 0)
      plan->specs[plan->count++] = spec;
  }
}

// On a card the rows that fit stay, and the rest stream. The host streams all or none, since its
// memory is better left to the caller and to the cache of the files.
static ck_status plan_place(shard_plan *plan, ck_backend *backend, ck_shard_spec all) {
  const ck_resources *resources = plan->shards->resources;
  const ck_workload *workload = plan->workload;
  const bool last = all.first + all.rows == plan->divided;
  ck_input input = *plan->shards->input;
  const ck_source source =
      ck_source_slice(input.source, all.first, last ? input.source->rows - all.first : all.rows);
  input.source = &source;
  const int32_t shards = (int32_t)ck_max(resources->shards, 1);
  const double bytes = ck_resident_bytes(backend, &input, workload, source.rows);
  all.budget = SMALL_BYTES;
  if (bytes > SMALL_BYTES || resources->limit > 0 || resources->streams || shards > 1 ||
      resources->devices > 1)
    CK_TRY(ck_budget(backend, resources->limit, &all.budget));
  plan->fits = !resources->streams && bytes <= (double)all.budget;
  if (!plan->fits && !resources->streams && all.device != CK_HOST && workload->neighbours == 0) {
    const ck_shard_spec before = all;
    const int64_t spare = ck_min(all.budget / 2, WINDOW_BYTES);
    all.rows = ck_resident_rows(backend, &input, workload, all.budget - spare);
    all.rows = all.rows < before.rows / LEAST_RESIDENT_SHARE ? 0 : all.rows;
    all.budget -= spare;
    add_posts(plan, all, 1);
    all = (ck_shard_spec){all.first + all.rows,
                          before.rows - all.rows,
                          all.device,
                          0,
                          all.threads,
                          all.rows > 0 ? spare : before.budget,
                          true};
  }
  all.streams = !plan->fits;
  const int32_t stream_slots =
      all.device != CK_HOST && all.streams && resources->shards == 0 ? STREAMING_LANES : shards;
  all.threads = (int32_t)ck_max(1, all.threads / stream_slots);
  plan->window_rows = ck_min(plan->window_rows,
                             ck_window_rows(backend, &input, workload, all.budget / stream_slots));
  add_posts(plan, all, stream_slots);
  return CK_OK;
}

static ck_status plan_places(shard_plan *plan) {
  const ck_shard_set *shards = plan->shards;
  const ck_resources *resources = shards->resources;
  const int32_t places = (int32_t)ck_clamp(resources->devices, 1, plan->divided);
  for (int32_t i = 0; i < places; i++) {
    const int64_t first = cut(plan->divided, i, places);
    const ck_shard_spec all = {.first = first,
                               .rows = cut(plan->divided, i + 1, places) - first,
                               .device = resources->devices == 0 ? CK_HOST : i,
                               .threads = (int32_t)ck_max(1, shards->reader->threads / places)};
    ck_backend *other = NULL;
    if (i > 0)
      CK_TRY(resources->open(resources, i, 0, 1, &other, shards->reader->error));
    const ck_status status = plan_place(plan, i > 0 ? other : shards->reader, all);
    ck_backend_close(other);
    CK_TRY(status);
  }
  return CK_OK;
}

static ck_status place_shards(ck_shard_set *shards, const ck_workload *workload, ck_error *error) {
  const ck_resources *resources = shards->resources;
  const int64_t rows = shards->input->source->rows;
  const int64_t most =
      ck_max(resources->workers, ck_max(resources->devices, 1) * (CK_MAX_SHARDS + 1));
  shard_plan plan = {.shards = shards,
                     .workload = workload,
                     .divided = workload->neighbours > 0 ? workload->samples : rows,
                     .specs = CK_ALLOC_HOST(&shards->memory, ck_shard_spec, most),
                     .window_rows = rows};
  shards->starts = CK_ALLOC_HOST(&shards->memory, int64_t, most + 1);
  shards->tasks = CK_ALLOC_HOST(&shards->memory, ck_task, most);
  CK_TRY(ck_scope_check(&shards->memory));
  if (resources->workers > 0)
    add_posts(&plan, (ck_shard_spec){.rows = plan.divided}, resources->workers);
  else
    CK_TRY(plan_places(&plan));
  plan.specs[plan.count - 1].rows += rows - plan.divided;
  for (int32_t i = 0; i < plan.count; i++)
    shards->starts[i] = plan.specs[i].first;
  shards->starts[plan.count] = rows;
  shards->count = plan.count;
  shards->window_rows = plan.window_rows;
  if (resources->workers > 0)
    return CK_OK;
  if (plan.count == 1) {
    ck_shard_open(&shards->single, shards->reader, shards->input, 0, rows, plan.specs->budget);
    shards->single.shares_root = plan.fits;
    shards->single.streams = !plan.fits;
  } else {
    CK_TRY(ck_shard_threads_open(&shards->memory, resources, shards->input, plan.specs, plan.count,
                                 &shards->threads));
  }
  if (!shards->single.shares_root)
    CK_TRY(
        resources->open(resources, CK_HOST, 0, resources->threads, &shards->root.backend, error));
  return CK_OK;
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
  CK_TRY(place_shards(shards, workload, error));
  shards->root.backend->hooks = &input->hooks;
  shards->root.ops = shards->root.backend->ops;
  shards->replies = ck_scope_open(shards->root.backend);
  return CK_OK;
}

static void describe(const ck_shard_set *shards, ck_placement_stats *placement) {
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
    describe(shards, placement);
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
