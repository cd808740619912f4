// Reports, limits, trims and frees the memory of a GPU or of the host's arrays, and waits for a
// GPU.
#include "r/array/pool.h"

#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "cuda/gpu.h"
#include "r/array/buffers.h"
#include "r/array/run.h"
#include "r/callback.h"
#include "r/conditions.h"
#include "r/index.h"
#include "r/lists.h"
#include "r/r_api.h"

static int64_t read_bytes(SEXP bytes) {
  return Rf_asReal(bytes) < 0x1p60 ? (int64_t)Rf_asReal(bytes) : INT64_MAX;
}

SEXP ckr_pool_counts(SEXP gpu) {
  const bool on_gpu = Rf_asInteger(gpu) > 0;
  ck_pool pool = *ckr_host_pool();
  ck_error error = {0};
  if (on_gpu)
    ckr_check(ck_gpu_pool(Rf_asInteger(gpu) - 1, &pool, &error), &error);
  const char *names[] = {"free", "total", "used", "cached", "allocations", "reserve", "limit", ""};
  SEXP counts = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(counts, "free", Rf_ScalarReal(on_gpu ? (double)pool.free : NA_REAL));
  ckr_set(counts, "total", Rf_ScalarReal(on_gpu ? (double)pool.total : NA_REAL));
  ckr_set(counts, "used", Rf_ScalarReal((double)pool.used));
  ckr_set(counts, "cached", Rf_ScalarReal((double)pool.cached));
  ckr_set(counts, "allocations", Rf_ScalarReal((double)pool.allocations));
  ckr_set(counts, "reserve", Rf_ScalarReal((double)pool.reserve));
  ckr_set(counts, "limit", Rf_ScalarReal(pool.limit == INT64_MAX ? R_PosInf : (double)pool.limit));
  UNPROTECT(1);
  return counts;
}

SEXP ckr_pool_set(SEXP gpu, SEXP reserve, SEXP limit) {
  ck_error error = {0};
  if (Rf_asInteger(gpu) > 0) {
    ckr_check(
        ck_gpu_set_pool(Rf_asInteger(gpu) - 1, read_bytes(reserve), read_bytes(limit), &error),
        &error);
  } else {
    ckr_host_pool()->reserve = read_bytes(reserve);
    ckr_host_pool()->limit = read_bytes(limit);
  }
  return R_NilValue;
}

static SEXP call_if_gpu(SEXP gpu, ck_status (*action)(int32_t, ck_error *)) {
  ck_error error = {0};
  if (Rf_asInteger(gpu) > 0)
    ckr_check(action(Rf_asInteger(gpu) - 1, &error), &error);
  return R_NilValue;
}

// As ckr_reclaim(), but an unused index is worth a collection too.
static bool reclaim(void) {
  if (ckr_reclaim())
    return true;
  if (!ckr_has_open_index())
    return false;
  (void)ckr_call("collect_garbage", Rf_list1(Rf_ScalarLogical(TRUE)));
  return true;
}

SEXP ckr_pool_reclaim(void) {
  return Rf_ScalarLogical(reclaim());
}

SEXP ckr_pool_trim(SEXP gpu) {
  (void)reclaim();
  return call_if_gpu(gpu, ck_gpu_trim);
}

SEXP ckr_gpu_synchronize(SEXP gpu) {
  ckr_collect_early(Rf_asInteger(gpu));
  ckr_await_operations(Rf_asInteger(gpu));
  return call_if_gpu(gpu, ck_gpu_synchronize);
}

SEXP ckr_gpu_stop(void) {
  ck_error error = {0};
  if (!ckr_close_indexes())
    ckr_raise(ck_fail(&error, CK_ERROR_ARGUMENT, "The GPU cannot be shut down during a search."),
              &error);
  ckr_release_buffers();
  ckr_forget_operations();
  ck_gpu_stop();
  ckr_host_pool()->reserve = 0;
  ckr_host_pool()->limit = INT64_MAX;
  return R_NilValue;
}

// Frees all that the package holds, except for the arrays that R still refers to.
SEXP ckr_pool_unload(void) {
  bool gpu_in_use = !ckr_close_indexes();
  ck_error ignored;
  for (int32_t gpu = 1; gpu < CKR_PLACES; gpu++)
    if (ckr_holds_arrays(gpu)) {
      gpu_in_use = true;
      (void)ck_gpu_trim(gpu - 1, &ignored);
    }
  if (!gpu_in_use) {
    ckr_forget_operations();
    ck_gpu_stop();
  }
  ckr_host_pool()->reserve = 0;
  ckr_host_pool()->limit = INT64_MAX;
  return R_NilValue;
}
