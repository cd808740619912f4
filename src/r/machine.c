// Describes this build and this machine to R code: GPUs, threads and limits.
#include "r/machine.h"

#include "core/base/host.h"
#include "core/base/sizes.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "cpu/cpu.h"
#include "cuda/gpu.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/testing.h"

static SEXP string_or_empty(const char *text) {
  return Rf_mkString(text == NULL ? "" : text);
}

static SEXP device_list(const ck_gpu_device *device) {
  const char *names[] = {"name",
                         "major",
                         "minor",
                         "multiprocessors",
                         "memory",
                         "shared_memory",
                         "shared_memory_per_multiprocessor",
                         "registers",
                         "warp_size",
                         "clock_rate",
                         "memory_clock_rate",
                         "memory_bus_width",
                         "double_slowdown",
                         "compute_mode",
                         "ecc",
                         "watchdog",
                         "has_code",
                         "rejection",
                         ""};
  // The values of CUDA's cudaComputeMode.
  static const char *const modes[] = {"default", "exclusive_thread", "prohibited",
                                      "exclusive_process"};
  const bool has_name = (size_t)device->compute_mode < sizeof modes / sizeof *modes;
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "name", Rf_mkString(device->name));
  ckr_set(list, "major", Rf_ScalarInteger(device->major));
  ckr_set(list, "minor", Rf_ScalarInteger(device->minor));
  ckr_set(list, "multiprocessors", Rf_ScalarInteger(device->multiprocessors));
  ckr_set(list, "memory", Rf_ScalarReal((double)device->memory));
  ckr_set(list, "shared_memory", Rf_ScalarReal((double)device->shared_memory));
  ckr_set(list, "shared_memory_per_multiprocessor",
          Rf_ScalarReal(device->shared_memory_per_multiprocessor));
  ckr_set(list, "registers", Rf_ScalarInteger(device->registers));
  ckr_set(list, "warp_size", Rf_ScalarInteger(device->warp_size));
  ckr_set(list, "clock_rate", Rf_ScalarReal(1e3 * device->clock_khz));
  ckr_set(list, "memory_clock_rate", Rf_ScalarReal(1e3 * device->memory_clock_khz));
  ckr_set(list, "memory_bus_width", Rf_ScalarInteger(device->memory_bus_bits));
  ckr_set(list, "double_slowdown", Rf_ScalarInteger(device->double_slowdown));
  ckr_set(list, "compute_mode", Rf_mkString(has_name ? modes[device->compute_mode] : "unknown"));
  ckr_set(list, "ecc", Rf_ScalarLogical(device->has_ecc));
  ckr_set(list, "watchdog", Rf_ScalarLogical(device->has_watchdog));
  ckr_set(list, "has_code", Rf_ScalarLogical(device->has_code));
  ckr_set(list, "rejection",
          device->rejection == NULL ? R_NilValue : Rf_mkString(device->rejection));
  UNPROTECT(1);
  return list;
}

// `devices` is empty unless the state is "ready". If a GPU cannot be described, the state is
// "failed".
SEXP ckr_gpu_discover(void) {
  static const char *const states[] = {[CK_GPU_READY] = "ready",
                                       [CK_GPU_NOT_BUILT] = "not_built",
                                       [CK_GPU_NO_DRIVER] = "no_driver",
                                       [CK_GPU_OLD_DRIVER] = "old_driver",
                                       [CK_GPU_NO_DEVICE] = "none_found",
                                       [CK_GPU_FORKED] = "forked",
                                       [CK_GPU_LOST] = "lost",
                                       [CK_GPU_FAILED] = "failed"};
  const char *names[] = {"state", "runtime", "driver", "architectures", "detail", "devices", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ck_gpu_probe();
  ck_gpu_discovery discovery = ck_gpu_discover();
  ck_error error = {0};
  const int32_t count = discovery.state == CK_GPU_READY ? discovery.count : 0;
  SEXP devices = ckr_set(list, "devices", Rf_allocVector(VECSXP, count));
  for (int32_t i = 0; i < count; i++) {
    ck_gpu_device device;
    if (ck_gpu_describe(i, &device, &error) != CK_OK) {
      discovery.state = CK_GPU_FAILED;
      discovery.detail = error.message;
      ckr_set(list, "devices", Rf_allocVector(VECSXP, 0));
      break;
    }
    SET_VECTOR_ELT(devices, i, device_list(&device));
  }
  ckr_set(list, "state", Rf_mkString(states[discovery.state]));
  ckr_set(list, "runtime", Rf_ScalarInteger(discovery.runtime_version));
  ckr_set(list, "driver", Rf_ScalarInteger(discovery.driver_version));
  ckr_set(list, "architectures", string_or_empty(discovery.architectures));
  ckr_set(list, "detail", string_or_empty(discovery.detail));
  UNPROTECT(1);
  return list;
}

SEXP ckr_gpu_multiply(SEXP gpu, SEXP x, SEXP scalar) {
  SEXP product = PROTECT(Rf_allocVector(REALSXP, Rf_xlength(x)));
  ck_error error = {0};
  const ck_status status = ck_gpu_multiply(Rf_asInteger(gpu) - 1, REAL_RO(x), Rf_xlength(x),
                                           Rf_asReal(scalar), REAL(product), &error);
  UNPROTECT(1);
  return status == CK_OK ? product : ckr_failure(status, &error);
}

SEXP ckr_gpu_self_test(SEXP gpu, SEXP settings) {
  const ck_test_settings testing = ckr_read_test_settings(settings);
  ck_gpu_rounding rounding = {0};
  ck_error error = {0};
  ckr_check(ck_gpu_self_test(Rf_asInteger(gpu) - 1, &testing, &rounding, &error), &error);
  const char *names[] = {"error", "allowance", "passed", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "error", Rf_ScalarReal(rounding.error));
  ckr_set(list, "allowance", Rf_ScalarReal(rounding.allowance));
  ckr_set(list, "passed", Rf_ScalarLogical(rounding.passed));
  UNPROTECT(1);
  return list;
}

SEXP ckr_gpu_spare_bytes(SEXP gpu) {
  int64_t bytes = 0;
  ck_error error = {0};
  ckr_check(ck_gpu_spare_bytes(Rf_asInteger(gpu) - 1, &bytes, &error), &error);
  return Rf_ScalarReal((double)bytes);
}

SEXP ckr_host_info(SEXP threads) {
  const char *names[] = {"openmp", "threads", "kernel", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "openmp", Rf_ScalarLogical(ck_has_openmp()));
  ckr_set(list, "threads", Rf_ScalarInteger(ck_threads_allowed(Rf_asInteger(threads))));
  ckr_set(list, "kernel", Rf_mkString(ck_cpu_kernel_name(0)));
  UNPROTECT(1);
  return list;
}

SEXP ckr_limits(void) {
  const char *names[] = {"rows", "columns", "clusters", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "rows", Rf_ScalarReal(CK_MAX_ROWS));
  ckr_set(list, "columns", Rf_ScalarReal(CK_MAX_COLUMNS));
  ckr_set(list, "clusters", Rf_ScalarReal(CK_MAX_CLUSTERS));
  UNPROTECT(1);
  return list;
}

SEXP ckr_gpu_started(void) {
  return Rf_ScalarLogical(ck_gpu_started());
}

SEXP ckr_thread_count(SEXP threads, SEXP work) {
  const int32_t allowed = ck_threads_allowed(Rf_asInteger(threads));
  return Rf_ScalarInteger(ck_threads_for(allowed, Rf_asReal(work)));
}
