// What every call into core starts from: the rows with their metric, and the back end to run on.
#include "core/distributed/resources.h"
#include "core/backend/backend.h"
#include "core/backend/fault_injection.h"
#include "core/base/base.h"
#include "core/base/failpoint.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/math/dtype.h"
#include "cpu/cpu.h"
#include "cuda/gpu.h"
#include "r/array/arrays.h"
#include "r/glue.h"

ck_input ckr_read_input(SEXP input, const ck_source *source, ckr_guard *guard) {
  static const char *const metrics[] = {[CK_METRIC_L2] = "L2", [CK_METRIC_COSINE] = "cos", NULL};
  static const char *const types[] = {
      [CK_DTYPE_DOUBLE] = "double", [CK_DTYPE_SINGLE] = "single", [CK_DTYPE_HALF] = "half", NULL};
  return (ck_input){.source = source,
                    .weights = ckr_doubles_field(input, "weights"),
                    .metric = (ck_metric)ckr_choice_field(input, "metric", metrics),
                    .precision = (ck_dtype)ckr_choice_field(input, "precision", types),
                    .hooks = ckr_hooks(guard, ckr_flag_field(input, "print_passes"))};
}

static ck_status open_device(ckr_device device, int32_t stream_slot, ck_backend **backend,
                             ck_error *error) {
  CK_TRY(device.gpu == 0 ? ck_cpu_open(device.threads, device.kernel, backend, error)
                         : ck_gpu_open(device.gpu - 1, stream_slot, device.threads, device.kernel,
                                       backend, error));
  return ck_inject_faults(backend);
}

static ck_status open_place(const ck_resources *resources, int32_t device, int32_t stream_slot,
                            int32_t threads, ck_backend **backend, ck_error *error) {
  const ckr_resources *places = resources->context;
  const bool has_rows = device != CK_HOST || (resources->devices == 0 && resources->workers == 0);
  const ckr_device place = {.gpu = device == CK_HOST ? 0 : places->gpus[device],
                            .threads = threads,
                            .kernel = has_rows ? resources->testing.kernel : NULL};
  return open_device(place, stream_slot, backend, error);
}

// A card's pool keeps to its limit by itself.
static int64_t host_limit(void) {
  const ck_pool *pool = ckr_host_pool();
  return pool->limit == INT64_MAX ? 0 : ck_max(pool->limit - pool->used, 1);
}

void ckr_read_resources(SEXP resources, ckr_guard *guard, ckr_resources *places) {
  SEXP gpus = ckr_field(resources, "gpus");
  *places = (ckr_resources){
      .core = {.open = open_place,
               .devices = Rf_length(gpus),
               .threads = ckr_int_field(resources, "threads"),
               .limit = Rf_length(gpus) == 0 ? host_limit() : 0,
               .streams = ckr_flag_field(resources, "streams"),
               .workers = Rf_length(ckr_field(resources, "workers")),
               .exchange = ckr_exchange,
               .context = places,
               .testing = {.kernel = ckr_string_field(resources, "kernel"),
                           .shards = ckr_int_field(resources, "shards"),
                           .force_bounds = ckr_flag_field(resources, "force_bounds")}},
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

ck_status ckr_open_backend(ckr_device device, ck_backend **backend, ck_error *error) {
  return open_device(device, 0, backend, error);
}

SEXP ckr_failpoint_set(SEXP events, SEXP first, SEXP last) {
  return Rf_ScalarReal((double)ck_failpoint_set((uint32_t)Rf_asInteger(events), Rf_asInteger(first),
                                                Rf_asInteger(last)));
}
