// The search for nearest neighbours. As for a fit, the result is allocated before a back end opens.
#include "r/neighbours.h"

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/local/ball_cover.h"
#include "core/neighbours/neighbours.h"
#include "r/array/run.h"
#include "r/conditions.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/resources.h"
#include "r/source.h"

typedef struct {
  SEXP result;
  SEXP dimnames;
  int queries;
  int k;
  bool distances;
} result_shape;

static void add_matrix(const result_shape *shape, const char *name, SEXPTYPE type) {
  SEXP matrix = ckr_set(shape->result, name, Rf_allocMatrix(type, shape->queries, shape->k));
  Rf_setAttrib(matrix, R_DimNamesSymbol, shape->dimnames);
}

static SEXP allocate_matrices(void *data) {
  const result_shape *shape = data;
  add_matrix(shape, "index", INTSXP);
  if (shape->distances)
    add_matrix(shape, "distance", REALSXP);
  return R_NilValue;
}

// Replaces R's error for a failed allocation, which has no class and does not say what the memory
// was for.
static SEXP refuse_size(SEXP condition, void *data) {
  (void)condition;
  const result_shape *shape = data;
  const size_t cell = sizeof(int) + (shape->distances ? sizeof(double) : 0);
  ck_error error = {0};
  const ck_status status =
      ck_fail(&error, CK_ERROR_MEMORY,
              "A result of %d rows and `k` = %d takes %.1f GB, which R cannot allocate. Lower `k`, "
              "or search for fewer rows at a time with the `query` of `neighbors_cuda()`.",
              shape->queries, shape->k, (double)shape->queries * shape->k * (double)cell / 1e9);
  return ckr_failure(status, &error);
}

static ck_knn_params read_request(SEXP options, const result_shape *shape) {
  SEXP assignments = ckr_field(options, "assignments");
  SEXP out = ckr_field(options, "out");
  SEXP index = ckr_field(shape->result, "index");
  SEXP distance = ckr_field(shape->result, "distance");
  return (ck_knn_params){.samples = ckr_int_field(options, "samples"),
                         .k = shape->k,
                         .clusters = ckr_int_field(options, "clusters"),
                         .centroids = ckr_doubles_field(options, "centroids"),
                         .assignments = Rf_isNull(assignments) ? NULL : INTEGER_RO(assignments),
                         .index = Rf_isNull(index) ? NULL : INTEGER(index),
                         .distances = Rf_isNull(distance) ? NULL : REAL(distance),
                         .index_out = ckr_ready_view(ckr_field(out, "index")),
                         .distances_out = ckr_ready_view(ckr_field(out, "distance"))};
}

static SEXP profile_list(const ck_knn_profile *profile) {
  const char *names[] = {"upload", "clustering", "search",  "download",      "examined",
                         "shards", "streamed",   "skipped", "backend_bytes", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "upload", Rf_ScalarReal(profile->upload));
  ckr_set(list, "clustering", Rf_ScalarReal(profile->clustering));
  ckr_set(list, "search", Rf_ScalarReal(profile->search));
  ckr_set(list, "download", Rf_ScalarReal(profile->download));
  ckr_set(list, "examined", Rf_ScalarReal(profile->examined));
  ckr_set_placement_stats(list, &profile->placement);
  UNPROTECT(1);
  return list;
}

SEXP ckr_neighbours(SEXP input, SEXP options, SEXP resources) {
  const char *names[] = {"index", "distance", "profile", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  result_shape shape = {.result = result,
                        .dimnames = ckr_field(options, "dimnames"),
                        .queries = ckr_int_field(options, "queries"),
                        .k = ckr_int_field(options, "k"),
                        .distances = ckr_flag_field(options, "distances")};
  SEXP refusal = Rf_isNull(ckr_field(options, "out"))
                     ? R_tryCatchError(allocate_matrices, &shape, refuse_size, &shape)
                     : R_NilValue;
  if (!Rf_isNull(refusal)) {
    UNPROTECT(2);
    return refusal;
  }
  const ck_source source = ckr_source(ckr_field(input, "source"));
  const ck_input rows = ckr_read_input(input, &source, &guard);
  const ck_knn_params request = read_request(options, &shape);
  ckr_resources resolved;
  ckr_read_resources(resources, &guard, &resolved);

  ck_knn_profile profile = {0};
  ck_error error = {0};
  // Core would read a query of no rows as no query at all, and search for every sample.
  const ck_status status =
      shape.queries == 0 ? CK_OK
                         : ck_find_neighbours(&resolved.core, &rows, &request, &profile, &error);
  ckr_resume(&guard);

  ckr_set(result, "profile", profile_list(&profile));
  UNPROTECT(2);
  return status == CK_OK ? result : ckr_failure(status, &error);
}
