// Fitting and prediction. Each entry point reads its arguments and allocates its results first, so
// that while a back end is open R is reached only through the guarded hooks.
#include "r/kmeans.h"

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/kmeans/kmeans.h"
#include "core/kmeans/params.h"
#include "core/kmeans/predict.h"
#include "r/array/run.h"
#include "r/conditions.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/resources.h"
#include "r/source.h"

static ck_kmeans_params read_options(SEXP options) {
  static const char *const inits[] = {[CK_INIT_PLUSPLUS] = "k-means++",
                                      [CK_INIT_AFKMC2] = "afkmc2",
                                      [CK_INIT_RANDOM] = "random",
                                      [CK_INIT_GIVEN] = "given",
                                      NULL};
  static const char *const finishes[] = {[CK_FINISH_NONE] = "none",
                                         [CK_FINISH_HARTIGAN] = "hartigan",
                                         [CK_FINISH_LLOYD_UNLIMITED] = "lloyd",
                                         NULL};
  const double *halves = ckr_doubles_field(options, "seed");
  return (ck_kmeans_params){.init = (ck_init)ckr_choice_field(options, "init", inits),
                            .start = ckr_doubles_field(options, "start"),
                            .chain = ckr_int_field(options, "chain"),
                            .n_local_trials = ckr_int_field(options, "n_local_trials"),
                            .seed = (uint64_t)halves[0] << 32 | (uint64_t)halves[1],
                            .tolerance = ckr_double_field(options, "tolerance"),
                            .yinyang_t = ckr_double_field(options, "yinyang_t"),
                            .max_updates = ckr_int_field(options, "max_updates"),
                            .n_init = ckr_int_field(options, "n_init"),
                            .batch_size = ckr_int_field(options, "batch_size"),
                            .finish = (ck_finish_kind)ckr_choice_field(options, "finish", finishes),
                            .refine = ckr_flag_field(options, "refine"),
                            .average_distance = ckr_flag_field(options, "average_distance")};
}

// Allocates the vectors of one fit as element `index` of `results`, and returns pointers to them.
// If `k` exceeds the rows they are left empty, since core refuses such a fit before it writes.
static ck_fit allocate_fit(SEXP results, int32_t index, const ck_source *source, int32_t k) {
  const char *names[] = {"centres",
                         "labels",
                         "sizes",
                         "withinss",
                         "totss",
                         "tot_withinss",
                         "passes",
                         "ending",
                         "average_distance",
                         "filled_out",
                         "masses",
                         "moved",
                         "stages",
                         "finishing_passes",
                         "moved_share",
                         ""};
  SEXP result = SET_VECTOR_ELT(results, index, Rf_mkNamed(VECSXP, names));
  const int clusters = k <= source->rows ? k : 0;
  const R_xlen_t rows = k <= source->rows ? (R_xlen_t)source->rows : 0;
  SEXP centres = ckr_set(result, "centres", Rf_allocMatrix(REALSXP, clusters, source->columns));
  SEXP labels = ckr_set(result, "labels", Rf_allocVector(INTSXP, rows));
  SEXP sizes = ckr_set(result, "sizes", Rf_allocVector(INTSXP, clusters));
  SEXP withinss = ckr_set(result, "withinss", Rf_allocVector(REALSXP, clusters));
  SEXP masses = ckr_set(result, "masses", Rf_allocVector(REALSXP, clusters));
  SEXP moved = ckr_set(result, "moved", Rf_allocVector(INTSXP, CK_RECORDED_PASSES));
  SEXP stages = ckr_set(result, "stages", Rf_allocVector(INTSXP, CK_RECORDED_PASSES));
  return (ck_fit){.k = k,
                  .centres = REAL(centres),
                  .labels = INTEGER(labels),
                  .sizes = INTEGER(sizes),
                  .withinss = REAL(withinss),
                  .masses = REAL(masses),
                  .moved = INTEGER(moved),
                  .stages = INTEGER(stages)};
}

static void set_figures(SEXP result, const ck_fit *fit) {
  static const char *const endings[] = {[CK_ENDED_AT_START] = "start",
                                        [CK_ENDED_AT_TOLERANCE] = "tolerance",
                                        [CK_ENDED_AT_FIXED_POINT] = "fixed_point",
                                        [CK_ENDED_WITHOUT_MOVES] = "no_move",
                                        [CK_ENDED_AT_MAX_UPDATES] = "iter_max",
                                        [CK_ENDED_FINISHING_AT_MAX_UPDATES] = "finish_iter_max",
                                        [CK_ENDED_FINISHING_AT_WORK_LIMIT] = "finish_work_limit"};
  ckr_set(result, "totss", Rf_ScalarReal(fit->totss));
  ckr_set(result, "tot_withinss", Rf_ScalarReal(fit->tot_withinss));
  ckr_set(result, "average_distance", Rf_ScalarReal(fit->average_distance));
  ckr_set(result, "filled_out", Rf_ScalarLogical(fit->filled_out));
  ckr_set(result, "passes", Rf_ScalarInteger(fit->passes));
  ckr_set(result, "finishing_passes", Rf_ScalarInteger(fit->finishing_passes));
  ckr_set(result, "ending", Rf_mkString(endings[fit->ending]));
  ckr_set(result, "moved_share", Rf_ScalarReal(fit->moved_share));
}

static SEXP profile_list(const ck_profile *profile) {
  const char *names[] = {"upload", "seeding",  "first_pass", "later_passes",  "summary", "passes",
                         "shards", "streamed", "skipped",    "backend_bytes", "batches", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "upload", Rf_ScalarReal(profile->upload));
  ckr_set(list, "seeding", Rf_ScalarReal(profile->seeding));
  ckr_set(list, "first_pass", Rf_ScalarReal(profile->first_pass));
  ckr_set(list, "later_passes", Rf_ScalarReal(profile->later_passes));
  ckr_set(list, "summary", Rf_ScalarReal(profile->summary));
  ckr_set(list, "passes", Rf_ScalarReal((double)profile->passes));
  ckr_set(list, "batches", Rf_ScalarReal((double)profile->batches));
  ckr_set_placement_stats(list, &profile->placement);
  UNPROTECT(1);
  return list;
}

SEXP ckr_kmeans(SEXP input, SEXP options, SEXP resources) {
  const char *names[] = {"fits", "profile", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_source source = ckr_source(ckr_field(input, "source"));
  const ck_input rows = ckr_read_input(input, &source, &guard);
  const ck_kmeans_params settings = read_options(options);
  ckr_resources resolved;
  ckr_read_resources(resources, &guard, &resolved);
  const double *k = ckr_doubles_field(options, "k");
  const int32_t n_fits = Rf_length(ckr_field(options, "k"));
  SEXP results = ckr_set(result, "fits", Rf_allocVector(VECSXP, n_fits));
  ck_fit *fits = (ck_fit *)R_alloc((size_t)n_fits, sizeof *fits);
  for (int32_t i = 0; i < n_fits; i++)
    fits[i] = allocate_fit(results, i, &source, (int32_t)k[i]);
  fits->centres_out = ckr_ready_view(ckr_field(ckr_field(options, "out"), "centroids"));
  fits->labels_out = ckr_ready_view(ckr_field(ckr_field(options, "out"), "assignments"));

  ck_profile profile = {0};
  ck_error error = {0};
  const ck_status status =
      ck_kmeans(&resolved.core, &rows, &settings, fits, n_fits, &profile, &error);
  for (int32_t i = 0; status != CK_OK && i < n_fits; i++)
    if (fits[i].has_centres)
      Rf_defineVar(Rf_install("centres"), ckr_field(VECTOR_ELT(results, i), "centres"),
                   ckr_field(options, "checkpoint"));
  ckr_resume(&guard);

  for (int32_t i = 0; i < n_fits; i++)
    set_figures(VECTOR_ELT(results, i), &fits[i]);
  ckr_set(result, "profile", profile_list(&profile));
  UNPROTECT(2);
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
  const bool wants_distances = ckr_flag_field(options, "distances");
  SEXP labels = PROTECT(Rf_allocVector(INTSXP, (R_xlen_t)source.rows));
  const char *names[] = {"values", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP values = ckr_set(result, "values",
                        wants_distances ? Rf_allocVector(REALSXP, (R_xlen_t)source.rows) : labels);
  int32_t *nearest = INTEGER(labels);
  double *distances = wants_distances ? REAL(values) : NULL;

  ck_error error = {0};
  const ck_status status =
      ck_predict(&resolved.core, &rows, centres, k, nearest, distances, &error);
  ckr_resume(&guard);

  UNPROTECT(3);
  return status == CK_OK ? result : ckr_failure(status, &error);
}
