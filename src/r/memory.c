// Lets R code refuse a job that cannot fit in memory. The operating system might otherwise grant
// the memory, and kill R once the job uses it.
#include "r/memory.h"

#include "core/base/status.h"
#include "core/distributed/placement.h"
#include "core/distributed/resources.h"
#include "core/kmeans/kmeans.h"
#include "core/kmeans/params.h"
#include "core/kmeans/predict.h"
#include "core/shard/memory_plan.h"
#include "core/shard/workload.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/resources.h"

static ck_min_memory min_memory_of(SEXP job) {
  enum { FIT, PREDICT, KNN, COPY, BYTES };
  static const char *const kinds[] = {[FIT] = "fit",   [PREDICT] = "predict", [KNN] = "knn",
                                      [COPY] = "copy", [BYTES] = "bytes",     NULL};
  const int32_t kind = ckr_choice_field(job, "kind", kinds);
  if (kind == BYTES)
    return (ck_min_memory){.results = ckr_double_field(job, "bytes")};
  const double rows = ckr_double_field(job, "rows");
  const double columns = ckr_double_field(job, "columns");
  if (kind == COPY)
    return ck_min_memory_for_copy(rows * columns);
  if (kind == KNN)
    return ck_min_memory_for_knn(rows * ckr_double_field(job, "k"),
                                 ckr_flag_field(job, "distances"));
  const int32_t k = ckr_int_field(job, "k");
  const bool limits_sizes = ckr_flag_field(job, "limits_sizes");
  const ck_kmeans_params params = {.size_rule = limits_sizes ? CK_SIZES_EQUAL : CK_SIZES_FREE,
                                   .refine = ckr_flag_field(job, "refine"),
                                   .batch_size =
                                       kind == FIT ? ckr_int_field(job, "batch_size") : 0};
  const ck_workload workload =
      kind == FIT ? ck_kmeans_workload(&params, k) : ck_predict_workload(k);
  return ck_min_memory_for_centres(&workload, rows, columns, ckr_double_field(job, "results"),
                                   ckr_double_field(job, "all_centres"));
}

SEXP ckr_memory_shortfall(SEXP job, SEXP resources) {
  ckr_resources resolved;
  ckr_read_resources(resources, NULL, &resolved);
  int32_t device = CK_HOST;
  ck_shortfall shortfall;
  ck_error error = {0};
  ckr_check(ck_find_shortfall(&resolved.core, min_memory_of(job), &device, &shortfall, &error),
            &error);
  if (shortfall.needed == 0)
    return R_NilValue;
  const char *names[] = {"gpu", "needed", "available", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "gpu", Rf_ScalarInteger(device == CK_HOST ? 0 : resolved.gpus[device]));
  ckr_set(list, "needed", Rf_ScalarReal(shortfall.needed));
  ckr_set(list, "available", Rf_ScalarReal((double)shortfall.available));
  UNPROTECT(1);
  return list;
}
