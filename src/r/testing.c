// All of the glue that exists only for tests. Its R side is R/testing.R.
#include "r/testing.h"

#include "core/backend/backend.h"
#include "core/backend/fault_injection.h"
#include "core/base/arena.h"
#include "core/base/cgroup.h"
#include "core/base/failpoint.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/distributed/resources.h"
#include "cpu/cpu.h"
#include "cuda/gpu.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"

#include <signal.h>

ck_test_settings ckr_read_test_settings(SEXP settings) {
  if (Rf_isNull(settings))
    return (ck_test_settings){0};
  return (ck_test_settings){.batching = (ck_batching)ckr_int_field(settings, "batching"),
                            .kernel = ckr_string_field(settings, "kernel"),
                            .shards = ckr_int_field(settings, "shards"),
                            .force_bounds = ckr_flag_field(settings, "force_bounds"),
                            .simulates_gpus = ckr_flag_field(settings, "simulates_gpus"),
                            .double_slowdown = ckr_int_field(settings, "double_slowdown"),
                            .launch_cycles = ckr_int_field(settings, "launch_cycles"),
                            .allowance_share = ckr_double_field(settings, "allowance_share")};
}

// A job on GPUs or workers opens a back end on the host too. That one holds no rows, and may not
// know the kernel's name.
ck_test_settings ckr_test_settings_for(const ck_resources *resources, int32_t device) {
  const bool has_rows = device != CK_HOST || (resources->devices == 0 && resources->workers == 0);
  ck_test_settings settings = resources->testing;
  settings.kernel = has_rows ? settings.kernel : NULL;
  return settings;
}

ck_status ckr_test_wrap_backend(ck_backend **backend) {
  return ck_inject_faults(backend);
}

void ckr_test_poll(void) {
  if (ck_failpoint_fires(CK_EVENT_POLL))
    (void)raise(SIGINT);
}

SEXP ckr_failpoint_set(SEXP events, SEXP first, SEXP last) {
  return Rf_ScalarReal((double)ck_failpoint_set((uint32_t)Rf_asInteger(events), Rf_asInteger(first),
                                                Rf_asInteger(last)));
}

SEXP ckr_live_blocks(void) {
  const char *names[] = {"host", "device", ""};
  SEXP counts = Rf_mkNamed(REALSXP, names);
  REAL(counts)[0] = (double)ck_host_live_blocks();
  REAL(counts)[1] = (double)ck_gpu_live_blocks();
  return counts;
}

SEXP ckr_overflow_counts(SEXP gpu) {
  int64_t counts[2] = {0};
  ck_error error = {0};
  ckr_check(ck_gpu_count_overflow(Rf_asInteger(gpu) - 1, &counts[0], &counts[1], &error), &error);
  return ckr_numbers(counts, 2);
}

SEXP ckr_kernel_names(SEXP on_gpu) {
  const char *(*name)(int32_t) = Rf_asLogical(on_gpu) ? ck_gpu_kernel_name : ck_cpu_kernel_name;
  int32_t count = 0;
  while (name(count) != NULL)
    count++;
  SEXP names = PROTECT(Rf_allocVector(STRSXP, count));
  for (int32_t i = 0; i < count; i++)
    SET_STRING_ELT(names, i, Rf_mkChar(name(i)));
  UNPROTECT(1);
  return names;
}

static double limit_or_infinity(int64_t limit) {
  return limit == INT64_MAX ? R_PosInf : (double)limit;
}

SEXP ckr_cgroup_limits(SEXP root) {
  const char *names[] = {"processors", "free_bytes", ""};
  const char *folder = CHAR(STRING_ELT(root, 0));
  SEXP limits = Rf_mkNamed(REALSXP, names);
  REAL(limits)[0] = limit_or_infinity(ck_cgroup_processors(folder));
  REAL(limits)[1] = limit_or_infinity(ck_cgroup_free_bytes(folder));
  return limits;
}

SEXP ckr_host_free_bytes(void) {
  ck_backend *backend = NULL;
  ck_error error = {0};
  int64_t bytes = 0;
  ckr_check(ck_cpu_open(0, NULL, &backend, &error), &error);
  const ck_status status = backend->ops->memory.free_bytes(backend, &bytes);
  ck_backend_close(backend);
  ckr_check(status, &error);
  return Rf_ScalarReal((double)bytes);
}
