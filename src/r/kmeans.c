// Fitting, prediction and silhouettes. Each entry point reads its arguments and allocates its
// results first, so that while a back end is open R is reached only through the guarded hooks.
#include "r/kmeans.h"

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/kmeans/kmeans.h"
#include "core/kmeans/params.h"
#include "core/kmeans/predict.h"
#include "core/kmeans/silhouette.h"
#include "core/math/fit_rules.h"
#include "r/array/run.h"
#include "r/conditions.h"
#include "r/fit_object.h"
#include "r/hooks.h"
#include "r/kmeans_args.h"
#include "r/lists.h"
#include "r/resources.h"
#include "r/source.h"

SEXP ckr_kmeans(SEXP input, SEXP options, SEXP resources) {
  const char *names[] = {"fits", "profile", "filled_out", "endings", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  SEXP described = ckr_field(input, "source");
  const ck_source source = ckr_source(described);
  const ck_input rows = ckr_read_input(input, &source, &guard);
  const ck_kmeans_params params = ckr_read_kmeans_params(input, options);
  ckr_resources resolved;
  ckr_read_resources(resources, &guard, &resolved);
  const double *k = ckr_doubles_field(options, "k");
  const int32_t n_fits = Rf_length(ckr_field(options, "k"));
  ckr_fit_maker maker;
  PROTECT(ckr_open_fit_maker(&maker, input, &params, resolved.core.devices > 0));
  SEXP objects = ckr_set(result, "fits", Rf_allocVector(VECSXP, n_fits));
  ck_fit *fits = (ck_fit *)R_alloc((size_t)n_fits, sizeof *fits);
  for (int32_t i = 0; i < n_fits; i++) {
    // Core refuses a `k` above the rows before it writes.
    const bool possible = k[i] <= (double)source.rows;
    SEXP object = SET_VECTOR_ELT(objects, i,
                                 ckr_allocate_fit(&maker, possible ? source.rows : 0,
                                                  source.columns, possible ? (int32_t)k[i] : 0));
    fits[i] = ckr_arrays_of_fit(object);
    fits[i].k = (int32_t)k[i];
    fits[i].masses = (double *)R_alloc(possible ? (size_t)k[i] : 0, sizeof(double));
    fits[i].moved = (int32_t *)R_alloc(2 * (size_t)CK_RECORDED_PASSES, sizeof(int32_t));
    fits[i].stages = fits[i].moved + CK_RECORDED_PASSES;
  }
  fits->centres_out = ckr_ready_view(ckr_field(ckr_field(options, "out"), "centroids"));
  fits->labels_out = ckr_ready_view(ckr_field(ckr_field(options, "out"), "assignments"));

  ck_profile profile = {0};
  ck_error error = {0};
  const ck_status status =
      ck_kmeans(&resolved.core, &rows, &params, fits, n_fits, &profile, &error);
  SEXP checkpoint = ckr_field(options, "checkpoint");
  for (int32_t i = 0; status != CK_OK && i < n_fits; i++)
    if (fits[i].has_centres)
      Rf_defineVar(Rf_install("centres"), ckr_centres_of_fit(VECTOR_ELT(objects, i)), checkpoint);
  ckr_resume(&guard);

  const ckr_dimnames dimnames = {source.kept == NULL ? ckr_field(described, "row_names")
                                                     : R_NilValue,
                                 ckr_field(described, "names")};
  SEXP endings = ckr_set(result, "endings", Rf_allocVector(STRSXP, n_fits));
  for (int32_t i = 0; status == CK_OK && i < n_fits; i++) {
    ckr_complete_fit(&maker, VECTOR_ELT(objects, i), &fits[i], dimnames);
    SET_STRING_ELT(endings, i, ckr_ending_name(&maker, fits[i].ending));
  }
  ckr_set(result, "profile", ckr_profile_list(&profile));
  ckr_set(result, "filled_out", Rf_ScalarLogical(fits->filled_out));
  UNPROTECT(3);
  return status == CK_OK ? result : ckr_failure(status, &error);
}

SEXP ckr_predict(SEXP input, SEXP options, SEXP resources) {
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_source source = ckr_source(ckr_field(input, "source"));
  const ck_input rows = ckr_read_input(input, &source, &guard);
  ckr_resources resolved;
  ckr_read_resources(resources, &guard, &resolved);
  const double *centres = ckr_doubles_field(options, "centres");
  const int32_t k = ckr_int_field(options, "k");
  enum { CLUSTER, DISTANCE, ALL };
  static const char *const types[] = {
      [CLUSTER] = "cluster", [DISTANCE] = "distance", [ALL] = "all", NULL};
  const int32_t type = ckr_choice_field(options, "type", types);
  SEXP labels = PROTECT(Rf_allocVector(INTSXP, type == ALL ? 0 : (R_xlen_t)source.rows));
  const char *names[] = {"values", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP values = ckr_set(result, "values",
                        type == CLUSTER ? labels
                        : type == ALL   ? Rf_allocMatrix(REALSXP, (int)source.rows, k)
                                        : Rf_allocVector(REALSXP, (R_xlen_t)source.rows));
  int32_t *nearest = type == ALL ? NULL : INTEGER(labels);
  double *distances = type == CLUSTER ? NULL : REAL(values);

  ck_error error = {0};
  const ck_status status =
      ck_predict(&resolved.core, &rows, centres, k, nearest, distances, &error);
  ckr_resume(&guard);

  UNPROTECT(3);
  return status == CK_OK ? result : ckr_failure(status, &error);
}

SEXP ckr_silhouettes(SEXP input, SEXP options, SEXP resources) {
  const char *names[] = {"within", "between", "neighbour", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_source source = ckr_source(ckr_field(input, "source"));
  const ck_input rows = ckr_read_input(input, &source, &guard);
  ckr_resources resolved;
  ckr_read_resources(resources, &guard, &resolved);
  const R_xlen_t count = (R_xlen_t)source.rows;
  const ck_silhouettes found = {
      REAL(ckr_set(result, "within", Rf_allocVector(REALSXP, count))),
      REAL(ckr_set(result, "between", Rf_allocVector(REALSXP, count))),
      INTEGER(ckr_set(result, "neighbour", Rf_allocVector(INTSXP, count)))};
  const int32_t *labels = INTEGER_RO(ckr_field(options, "labels"));
  const int32_t k = ckr_int_field(options, "k");

  ck_error error = {0};
  const ck_status status = ck_find_silhouettes(&resolved.core, &rows, labels, k, found, &error);
  ckr_resume(&guard);

  UNPROTECT(2);
  return status == CK_OK ? result : ckr_failure(status, &error);
}
