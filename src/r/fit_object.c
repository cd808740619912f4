// A call may make many thousands of fits. So fields are set by position, and vectors that would be
// equal in all fits are made only once.
#include "r/fit_object.h"

#include "core/base/base.h"
#include "core/kmeans/params.h"
#include "core/math/fit_rules.h"
#include "r/lists.h"
#include "r/r_api.h"

#include <math.h>
#include <string.h>

// The version of the attribute "model": see docs/formats.md.
enum { MODEL_FORMAT = 1 };

enum {
  CLUSTER,
  CENTERS,
  TOTSS,
  WITHINSS,
  TOT_WITHINSS,
  BETWEENSS,
  SIZE,
  ITER,
  IFAULT,
  CENTROIDS,
  ASSIGNMENTS,
  AVERAGE_DISTANCE
};

enum { ENDINGS = CK_ENDED_FINISHING_AT_WORK_LIMIT + 1 };

// The elements of a maker's `shared`.
enum {
  FIELD_NAMES,
  CLASS,
  BACKEND,
  FORMAT,
  METRIC,
  LATEST_DIMNAMES, // of the centres
  MODEL_NAMES,     // without finishing passes, and then with them
  FIRST_ENDING = MODEL_NAMES + 2,
  SHARED = FIRST_ENDING + ENDINGS
};

// The strings that are not NULL.
static SEXP strings_of(const char *const *strings, size_t count) {
  R_xlen_t length = 0;
  for (size_t i = 0; i < count; i++)
    length += strings[i] != NULL;
  SEXP vector = PROTECT(Rf_allocVector(STRSXP, length));
  for (size_t i = 0, at = 0; i < count; i++)
    if (strings[i] != NULL)
      SET_STRING_ELT(vector, (R_xlen_t)at++, Rf_mkChar(strings[i]));
  UNPROTECT(1);
  return vector;
}

#define STRINGS(...)                                                                               \
  strings_of((const char *const[]){__VA_ARGS__},                                                   \
             sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))

SEXP ckr_open_fit_maker(ckr_fit_maker *maker, SEXP input, const ck_kmeans_params *params,
                        bool on_gpu) {
  static const char *const endings[ENDINGS] = {
      [CK_ENDED_AT_START] = "start",
      [CK_ENDED_AT_TOLERANCE] = "tolerance",
      [CK_ENDED_AT_FIXED_POINT] = "fixed_point",
      [CK_ENDED_WITHOUT_MOVES] = "no_move",
      [CK_ENDED_AT_MAX_UPDATES] = "iter_max",
      [CK_ENDED_FINISHING_AT_MAX_UPDATES] = "finish_iter_max",
      [CK_ENDED_FINISHING_AT_WORK_LIMIT] = "finish_work_limit"};
  SEXP shared = PROTECT(Rf_allocVector(VECSXP, SHARED));
  *maker = (ckr_fit_maker){shared, !Rf_isNull(ckr_field(input, "weights")), params->batch_size > 0,
                           params->size_rule != CK_SIZES_FREE, params->average_distance};
  SET_VECTOR_ELT(shared, FIELD_NAMES,
                 STRINGS("cluster", "centers", "totss", "withinss", "tot.withinss", "betweenss",
                         "size", "iter", "ifault", "centroids", "assignments",
                         maker->has_average ? "average_distance" : NULL, "backend"));
  SET_VECTOR_ELT(shared, CLASS, STRINGS("kmeans_cuda", "kmeans"));
  SET_VECTOR_ELT(shared, BACKEND, Rf_mkString(on_gpu ? "cuda" : "cpu"));
  SET_VECTOR_ELT(shared, FORMAT, Rf_ScalarInteger(MODEL_FORMAT));
  SET_VECTOR_ELT(shared, METRIC, ckr_field(input, "metric"));
  for (int finished = 0; finished < 2; finished++)
    SET_VECTOR_ELT(shared, MODEL_NAMES + finished,
                   STRINGS("format", "metric", "moved", maker->uses_minibatches ? "batched" : NULL,
                           maker->limits_sizes ? "limits_sizes" : NULL,
                           maker->weighted ? "masses" : NULL, "ending", "moved_share",
                           finished ? "finishing_passes" : NULL, finished ? "stages" : NULL));
  for (int i = 0; i < ENDINGS; i++)
    SET_VECTOR_ELT(shared, FIRST_ENDING + i, Rf_mkString(endings[i]));
  UNPROTECT(1);
  return shared;
}

SEXP ckr_ending_name(const ckr_fit_maker *maker, ck_ending ending) {
  return STRING_ELT(VECTOR_ELT(maker->shared, FIRST_ENDING + (int)ending), 0);
}

SEXP ckr_allocate_fit(const ckr_fit_maker *maker, int64_t rows, int32_t columns, int32_t k) {
  SEXP object = PROTECT(Rf_allocVector(VECSXP, XLENGTH(VECTOR_ELT(maker->shared, FIELD_NAMES))));
  SET_VECTOR_ELT(object, CLUSTER, Rf_allocVector(INTSXP, (R_xlen_t)rows));
  SET_VECTOR_ELT(object, CENTERS, Rf_allocMatrix(REALSXP, k, columns));
  SET_VECTOR_ELT(object, WITHINSS, Rf_allocVector(REALSXP, k));
  SET_VECTOR_ELT(object, SIZE, Rf_allocVector(INTSXP, k));
  UNPROTECT(1);
  return object;
}

SEXP ckr_centres_of_fit(SEXP object) {
  return VECTOR_ELT(object, CENTERS);
}

ck_fit ckr_arrays_of_fit(SEXP object) {
  return (ck_fit){.centres = REAL(VECTOR_ELT(object, CENTERS)),
                  .labels = INTEGER(VECTOR_ELT(object, CLUSTER)),
                  .sizes = INTEGER(VECTOR_ELT(object, SIZE)),
                  .withinss = REAL(VECTOR_ELT(object, WITHINSS))};
}

// Centres are named by their numbers.
static SEXP centre_dimnames(const ckr_fit_maker *maker, int32_t k, SEXP column_names) {
  SEXP latest = VECTOR_ELT(maker->shared, LATEST_DIMNAMES);
  const bool same_k = !Rf_isNull(latest) && Rf_length(VECTOR_ELT(latest, 0)) == k;
  if (same_k && VECTOR_ELT(latest, 1) == column_names)
    return latest;
  SEXP dimnames = PROTECT(Rf_allocVector(VECSXP, 2));
  SEXP numbers =
      SET_VECTOR_ELT(dimnames, 0, same_k ? VECTOR_ELT(latest, 0) : Rf_allocVector(INTSXP, k));
  for (int32_t c = 0; !same_k && c < k; c++)
    INTEGER(numbers)[c] = c + 1;
  SET_VECTOR_ELT(dimnames, 0, Rf_coerceVector(numbers, STRSXP));
  SET_VECTOR_ELT(dimnames, 1, column_names);
  SET_VECTOR_ELT(maker->shared, LATEST_DIMNAMES, dimnames);
  UNPROTECT(1);
  return dimnames;
}

// A negative value becomes NA.
static SEXP counts_of(const int32_t *values, int32_t count) {
  SEXP vector = Rf_allocVector(INTSXP, count);
  int *cells = INTEGER(vector);
  for (int32_t i = 0; i < count; i++)
    cells[i] = values[i] < 0 ? NA_INTEGER : values[i];
  return vector;
}

// The final pass after mini-batches is left out of `moved`: it labels all rows for the first time,
// so its count says nothing about convergence.
static SEXP model_of(const ckr_fit_maker *maker, const ck_fit *fit) {
  const bool finished = fit->finishing_passes > 0;
  const int32_t recorded =
      (int32_t)ck_min(fit->passes - maker->uses_minibatches, CK_RECORDED_PASSES);
  SEXP names = VECTOR_ELT(maker->shared, MODEL_NAMES + finished);
  SEXP model = PROTECT(Rf_allocVector(VECSXP, XLENGTH(names)));
  R_xlen_t at = 0;
  SET_VECTOR_ELT(model, at++, VECTOR_ELT(maker->shared, FORMAT));
  SET_VECTOR_ELT(model, at++, VECTOR_ELT(maker->shared, METRIC));
  SET_VECTOR_ELT(model, at++, counts_of(fit->moved, recorded));
  if (maker->uses_minibatches)
    SET_VECTOR_ELT(model, at++, Rf_ScalarLogical(TRUE));
  if (maker->limits_sizes)
    SET_VECTOR_ELT(model, at++, Rf_ScalarLogical(TRUE));
  if (maker->weighted) {
    SEXP masses = SET_VECTOR_ELT(model, at++, Rf_allocVector(REALSXP, fit->k));
    memcpy(REAL(masses), fit->masses, (size_t)fit->k * sizeof *fit->masses);
  }
  SET_VECTOR_ELT(model, at++, VECTOR_ELT(maker->shared, FIRST_ENDING + (int)fit->ending));
  SET_VECTOR_ELT(model, at++, Rf_ScalarReal(fit->moved_share));
  if (finished) {
    SET_VECTOR_ELT(model, at++, Rf_ScalarInteger(fit->finishing_passes));
    SET_VECTOR_ELT(model, at, counts_of(fit->stages, recorded));
  }
  Rf_setAttrib(model, R_NamesSymbol, names);
  UNPROTECT(1);
  return model;
}

void ckr_complete_fit(const ckr_fit_maker *maker, SEXP object, const ck_fit *fit,
                      ckr_dimnames names) {
  static SEXP model_symbol;
  if (model_symbol == NULL)
    model_symbol = Rf_install("model");
  SEXP labels = VECTOR_ELT(object, CLUSTER);
  SEXP centres = VECTOR_ELT(object, CENTERS);
  if (!Rf_isNull(names.rows))
    Rf_setAttrib(labels, R_NamesSymbol, names.rows);
  Rf_setAttrib(centres, R_DimNamesSymbol, centre_dimnames(maker, fit->k, names.columns));
  const double between = fit->totss - fit->tot_withinss; // NaN if both have overflowed
  SET_VECTOR_ELT(object, TOTSS, Rf_ScalarReal(fit->totss));
  SET_VECTOR_ELT(object, TOT_WITHINSS, Rf_ScalarReal(fit->tot_withinss));
  SET_VECTOR_ELT(object, BETWEENSS,
                 Rf_ScalarReal(!isnan(between) ? between
                               : fit->k == 1   ? 0
                                               : R_PosInf));
  SET_VECTOR_ELT(object, ITER, Rf_ScalarInteger(fit->passes));
  SET_VECTOR_ELT(object, IFAULT, Rf_ScalarInteger(fit->ending == CK_ENDED_AT_MAX_UPDATES ? 2 : 0));
  SET_VECTOR_ELT(object, CENTROIDS, centres);
  SET_VECTOR_ELT(object, ASSIGNMENTS, labels);
  if (maker->has_average)
    SET_VECTOR_ELT(object, AVERAGE_DISTANCE, Rf_ScalarReal(fit->average_distance));
  SET_VECTOR_ELT(object, XLENGTH(object) - 1, VECTOR_ELT(maker->shared, BACKEND));
  Rf_setAttrib(object, R_NamesSymbol, VECTOR_ELT(maker->shared, FIELD_NAMES));
  Rf_setAttrib(object, model_symbol, PROTECT(model_of(maker, fit)));
  Rf_setAttrib(object, R_ClassSymbol, VECTOR_ELT(maker->shared, CLASS));
  UNPROTECT(1);
}
