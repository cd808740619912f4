// Gives every device or worker an equal share of the rows.
#include "core/distributed/placement.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/shard/memory_plan.h"
#include "core/shard/workload.h"

int64_t ck_max_shards(const ck_resources *resources) {
  return ck_max(resources->workers, ck_max(resources->devices, 1) * (CK_MAX_SHARDS + 1));
}

// Share `part` of `parts`, as a plan that has only its rows.
static ck_shard_plan share_of(int64_t rows, int64_t part, int64_t parts) {
  const int64_t first = rows * part / parts;
  return (ck_shard_plan){.first = first, .rows = rows * (part + 1) / parts - first};
}

// Appends the shards of one device, which gets the rows of `all`.
static ck_status place_on_device(const ck_resources *resources, ck_backend *backend,
                                 const ck_input *input, const ck_workload *workload,
                                 ck_shard_spec all, ck_shard_spec *specs, int32_t *count) {
  const ck_source source = ck_source_slice(input->source, all.plan.first, all.plan.rows);
  ck_input share = *input;
  share.source = &source;
  // The host streams all of its rows or none, since its memory is better left to the caller and to
  // the system's cache of files.
  const ck_plan_options options = {.limit = resources->limit,
                                   .shards = resources->testing.shards,
                                   .must_stream = resources->streams,
                                   .may_split = all.device != CK_HOST,
                                   .only_device = resources->devices <= 1};
  ck_shard_plan plans[CK_MAX_SHARDS + 1];
  int32_t planned = 0;
  CK_TRY(ck_plan_device(backend, &share, workload, options, plans, &planned));
  // A resident shard beside streamed ones needs threads only for its one upload.
  const bool mixed = !plans[0].streams && plans[planned - 1].streams && options.may_split;
  for (int32_t i = 0; i < planned; i++, (*count)++) {
    ck_shard_spec *spec = &specs[*count];
    *spec = all;
    spec->plan = plans[i];
    spec->plan.first += all.plan.first;
    if (!mixed || i > 0)
      spec->threads = (int32_t)ck_max(1, all.threads / (planned - mixed));
    // Slots are numbered across all devices, so that a test can name one GPU twice.
    spec->stream_slot = 1 + *count % CK_SHARD_STREAM_SLOTS;
  }
  return CK_OK;
}

ck_status ck_place_shards(const ck_resources *resources, ck_backend *first, const ck_input *input,
                          const ck_workload *workload, ck_shard_spec *specs, int32_t *count) {
  const int64_t rows = input->source->rows;
  if (resources->workers > 0) {
    *count = (int32_t)ck_min(resources->workers, rows);
    for (int32_t i = 0; i < *count; i++)
      specs[i] = (ck_shard_spec){.plan = share_of(rows, i, *count)};
    return CK_OK;
  }
  *count = 0;
  const int32_t devices = (int32_t)ck_clamp(resources->devices, 1, rows);
  for (int32_t i = 0; i < devices; i++) {
    const ck_shard_spec all = {.plan = share_of(rows, i, devices),
                               .device = resources->devices == 0 ? CK_HOST : i,
                               .threads = (int32_t)ck_max(1, first->threads / devices)};
    ck_backend *other = NULL;
    if (i > 0)
      CK_TRY(resources->open(resources, i, 0, 1, &other, first->error));
    const ck_status status =
        place_on_device(resources, i > 0 ? other : first, input, workload, all, specs, count);
    ck_backend_close(other);
    CK_TRY(status);
  }
  return CK_OK;
}

static ck_status check_device(const ck_resources *resources, int32_t device, double bytes,
                              ck_shortfall *shortfall, ck_error *error) {
  ck_backend *backend = NULL;
  if (!ck_is_worth_checking(bytes))
    return CK_OK;
  CK_TRY(resources->open(resources, device, 0, resources->threads, &backend, error));
  const ck_status status = ck_check_min_bytes(backend, bytes, shortfall);
  ck_backend_close(backend);
  return status;
}

ck_status ck_find_shortfall(const ck_resources *resources, ck_min_memory needed, int32_t *device,
                            ck_shortfall *shortfall, ck_error *error) {
  *shortfall = (ck_shortfall){0};
  for (*device = 0; *device < resources->devices; (*device)++) {
    CK_TRY(check_device(resources, *device, needed.centres, shortfall, error));
    if (shortfall->needed > 0)
      return CK_OK;
  }
  double bytes = needed.results;
  if (resources->devices == 0)
    bytes += needed.centres + (resources->workers == 0 ? needed.working : 0);
  *device = CK_HOST;
  return check_device(resources, CK_HOST, bytes, shortfall, error);
}
