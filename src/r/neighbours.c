// The search for neighbours. As for a fit, the k nearest are allocated before a back end opens. The
// pairs within a radius are allocated once core has counted them.
#include "r/neighbours.h"

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/neighbours/neighbours.h"
#include "core/neighbours/params.h"
#include "core/neighbours/within.h"
#include "r/array/run.h"
#include "r/conditions.h"
#include "r/hooks.h"
#include "r/index.h"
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
  int64_t pairs; // of a radius search
  ckr_guard *guard;
} result_shape;

// Catching R's error takes longer than a short search, so it is not done for fewer cells than this.
enum { UNCAUGHT_CELLS = 1 << 16 };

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

static SEXP allocate_vectors(void *data) {
  const result_shape *shape = data;
  ckr_set(shape->result, "query", Rf_allocVector(INTSXP, (R_xlen_t)shape->pairs));
  ckr_set(shape->result, "index", Rf_allocVector(INTSXP, (R_xlen_t)shape->pairs));
  ckr_set(shape->result, "distance", Rf_allocVector(REALSXP, (R_xlen_t)shape->pairs));
  return R_NilValue;
}

static SEXP ignore_error(SEXP condition, void *data) {
  (void)data;
  return condition;
}

static SEXP try_vectors(void *data) {
  const result_shape *shape = data;
  return shape->pairs < UNCAUGHT_CELLS
             ? allocate_vectors(data)
             : R_tryCatchError(allocate_vectors, data, ignore_error, NULL);
}

static ck_status allocate_pairs(void *context, int64_t pairs, ck_pair_vectors *vectors,
                                ck_error *error) {
  result_shape *shape = context;
  shape->pairs = pairs;
  if (ckr_guarded(shape->guard, try_vectors, shape) != 0)
    return ck_fail(error, CK_INTERRUPTED, "Interrupted.");
  SEXP distance = ckr_field(shape->result, "distance");
  if (Rf_isNull(distance))
    return ck_fail_many_pairs(error, (double)pairs);
  *vectors = (ck_pair_vectors){INTEGER(ckr_field(shape->result, "query")),
                               INTEGER(ckr_field(shape->result, "index")), REAL(distance)};
  return CK_OK;
}

static ck_knn_params read_request(SEXP options, result_shape *shape) {
  if (shape->k == 0)
    return (ck_knn_params){.radius = ckr_double_field(options, "radius"),
                           .allocate = allocate_pairs,
                           .context = shape};
  SEXP assignments = ckr_field(options, "assignments");
  SEXP out = ckr_field(options, "out");
  SEXP index = ckr_field(shape->result, "index");
  SEXP distance = ckr_field(shape->result, "distance");
  return (ck_knn_params){.k = shape->k,
                         .clusters = {ckr_int_field(options, "clusters"),
                                      ckr_doubles_field(options, "centroids"),
                                      Rf_isNull(assignments) ? NULL : INTEGER_RO(assignments)},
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

// Returns R's NULL, or a failure.
static SEXP allocate_before_search(SEXP options, result_shape *shape) {
  if (shape->k == 0)
    return shape->queries == 0 ? allocate_vectors(shape) : R_NilValue;
  if (!Rf_isNull(ckr_field(options, "out")))
    return R_NilValue;
  return (int64_t)shape->queries * shape->k < UNCAUGHT_CELLS
             ? allocate_matrices(shape)
             : R_tryCatchError(allocate_matrices, shape, refuse_size, shape);
}

static ck_status search(SEXP input, SEXP resources, ckr_guard *guard, const ck_knn_params *request,
                        ck_knn_profile *profile, ck_error *error) {
  if (TYPEOF(input) == EXTPTRSXP)
    return ckr_index_search(input, guard, request, profile, error);
  const ck_source source = ckr_source(ckr_field(input, "source"));
  const ck_input rows = ckr_read_input(input, &source, guard);
  ckr_resources resolved;
  ckr_read_resources(resources, guard, &resolved);
  return ck_find_neighbours(&resolved.core, &rows, request, profile, error);
}

SEXP ckr_neighbours(SEXP input, SEXP options, SEXP resources) {
  const char *names[] = {"query", "index", "distance", "profile", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  result_shape shape = {.result = result,
                        .dimnames = ckr_field(options, "dimnames"),
                        .queries = ckr_int_field(options, "rows"),
                        .k = ckr_int_field(options, "k"),
                        .distances = ckr_flag_field(options, "distances"),
                        .guard = &guard};
  SEXP refusal = allocate_before_search(options, &shape);
  if (!Rf_isNull(refusal)) {
    UNPROTECT(2);
    return refusal;
  }
  ck_knn_params request = read_request(options, &shape);
  ck_source queries;
  if (!Rf_isNull(ckr_field(options, "queries"))) {
    queries = ckr_source(ckr_field(options, "queries"));
    request.queries = &queries;
  }

  ck_knn_profile profile = {0};
  ck_error error = {0};
  const ck_status status =
      shape.queries == 0 ? CK_OK : search(input, resources, &guard, &request, &profile, &error);
  ckr_resume(&guard);

  ckr_set(result, "profile", profile_list(&profile));
  UNPROTECT(2);
  return status == CK_OK ? result : ckr_failure(status, &error);
}
