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

static ck_status open_lane(ckr_device engine, int32_t lane, ck_backend **backend, ck_error *error) {
  CK_TRY(engine.gpu == 0
             ? ck_cpu_open(engine.threads, engine.kernel, backend, error)
             : ck_gpu_open(engine.gpu - 1, lane, engine.threads, engine.kernel, backend, error));
  return ck_inject_faults(backend);
}

static ck_status open_place(const ck_resources *engine, int32_t card, int32_t lane, int32_t threads,
                            ck_backend **backend, ck_error *error) {
  const ckr_places *places = engine->context;
  const bool has_rows = card != CK_HOST || (engine->devices == 0 && engine->workers == 0);
  const ckr_device place = {.gpu = card == CK_HOST ? 0 : places->gpus[card],
                            .threads = threads,
                            .kernel = has_rows ? engine->testing.kernel : NULL};
  return open_lane(place, lane, backend, error);
}

// A card's pool keeps to its limit by itself.
static int64_t host_limit(void) {
  const ck_pool *pool = ckr_host_pool();
  return pool->limit == INT64_MAX ? 0 : ck_max(pool->limit - pool->used, 1);
}

void ckr_read_places(SEXP engine, ckr_guard *guard, ckr_places *places) {
  SEXP gpus = ckr_field(engine, "gpus");
  *places =
      (ckr_places){.engine = {.open = open_place,
                              .devices = Rf_length(gpus),
                              .threads = ckr_int_field(engine, "threads"),
                              .limit = Rf_length(gpus) == 0 ? host_limit() : 0,
                              .streams = ckr_flag_field(engine, "streams"),
                              .workers = Rf_length(ckr_field(engine, "workers")),
                              .exchange = ckr_exchange,
                              .context = places,
                              .testing = {.kernel = ckr_string_field(engine, "kernel"),
                                          .shards = ckr_int_field(engine, "shards"),
                                          .force_bounds = ckr_flag_field(engine, "force_bounds")}},
                   .gpus = INTEGER_RO(gpus),
                   .exchange = ckr_field(engine, "exchange"),
                   .guard = guard};
}

void ckr_set_holding(SEXP profile, const ck_placement_stats *holding) {
  ckr_set(profile, "shards", Rf_ScalarInteger(holding->shards));
  ckr_set(profile, "streamed", Rf_ScalarReal(holding->streamed));
  ckr_set(profile, "skipped", Rf_ScalarReal(holding->skipped));
  ckr_set(profile, "backend_bytes", Rf_ScalarReal((double)holding->backend_bytes));
}

ck_status ckr_open_backend(ckr_device engine, ck_backend **backend, ck_error *error) {
  return open_lane(engine, 0, backend, error);
}

SEXP ckr_trap(SEXP events, SEXP first, SEXP last) {
  return Rf_ScalarReal((double)ck_failpoint_set((uint32_t)Rf_asInteger(events), Rf_asInteger(first),
                                                Rf_asInteger(last)));
}
