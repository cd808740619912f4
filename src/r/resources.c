// Reads R's choice of GPUs, threads and workers into the ck_resources that core takes.
#include "r/resources.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/shard/task.h"
#include "r/array/buffers.h"
#include "r/device.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/testing.h"
#include "r/workers.h"

static ck_status open_backend(const ck_resources *core, int32_t device, int32_t stream_slot,
                              int32_t threads, ck_backend **backend, ck_error *error) {
  const ckr_resources *resolved = core->context;
  const ckr_device chosen = {.gpu = device == CK_HOST ? 0 : resolved->gpus[device],
                             .stream_slot = stream_slot,
                             .threads = threads,
                             .testing = ckr_test_settings_for(core, device)};
  return ckr_open_backend(chosen, backend, error);
}

static ck_status exchange(const ck_resources *core, const int64_t *starts, const ck_task *tasks,
                          int32_t count, ck_error *error) {
  const ckr_resources *resolved = core->context;
  return ckr_exchange(resolved->exchange, resolved->guard, starts, tasks, count, error);
}

// What is left of the limit that gpu_pool() has set for the host, or 0 for no limit. A GPU needs no
// such figure, since its pool enforces its own limit.
static int64_t host_limit(void) {
  const ck_pool *pool = ckr_host_pool();
  return pool->limit == INT64_MAX ? 0 : ck_max(pool->limit - pool->used, 1);
}

void ckr_read_resources(SEXP resources, ckr_guard *guard, ckr_resources *resolved) {
  SEXP gpus = ckr_field(resources, "gpus");
  *resolved =
      (ckr_resources){.core = {.open = open_backend,
                               .devices = Rf_length(gpus),
                               .threads = ckr_int_field(resources, "threads"),
                               .limit = Rf_length(gpus) == 0 ? host_limit() : 0,
                               .streams = ckr_flag_field(resources, "streams"),
                               .workers = Rf_length(ckr_field(resources, "workers")),
                               .exchange = exchange,
                               .context = resolved,
                               .testing = ckr_read_test_settings(ckr_field(resources, "testing"))},
                      .gpus = INTEGER_RO(gpus),
                      .exchange = ckr_field(resources, "exchange"),
                      .guard = guard};
}

void ckr_set_placement_stats(SEXP profile, const ck_placement_stats *stats) {
  ckr_set(profile, "shards", Rf_ScalarInteger(stats->shards));
  ckr_set(profile, "streamed", Rf_ScalarReal(stats->streamed));
  ckr_set(profile, "skipped", Rf_ScalarReal(stats->skipped));
  ckr_set(profile, "backend_bytes", Rf_ScalarReal((double)stats->backend_bytes));
}
