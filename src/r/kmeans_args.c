// Converts the parameters and the profile of k-means between R's lists and core's structs.
#include "r/kmeans_args.h"

#include "core/kmeans/params.h"
#include "core/math/fit_rules.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/resources.h"

ck_kmeans_params ckr_read_kmeans_params(SEXP input, SEXP options) {
  static const char *const inits[] = {[CK_INIT_PLUSPLUS] = "k-means++",
                                      [CK_INIT_AFKMC2] = "afkmc2",
                                      [CK_INIT_RANDOM] = "random",
                                      [CK_INIT_GIVEN] = "given",
                                      NULL};
  static const char *const finishes[] = {[CK_FINISH_NONE] = "none",
                                         [CK_FINISH_HARTIGAN] = "hartigan",
                                         [CK_FINISH_LLOYD_UNLIMITED] = "lloyd",
                                         NULL};
  static const char *const size_rules[] = {
      [CK_SIZES_FREE] = "free", [CK_SIZES_EQUAL] = "equal", [CK_SIZES_BETWEEN] = "between", NULL};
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
                            .effort = ckr_double_field(options, "effort"),
                            .size_rule =
                                (ck_size_rule)ckr_choice_field(options, "size_rule", size_rules),
                            .least_size = ckr_int_field(options, "least_size"),
                            .most_size = ckr_int_field(options, "most_size"),
                            .prints_passes = ckr_flag_field(input, "print_passes"),
                            .average_distance = ckr_flag_field(options, "average_distance")};
}

SEXP ckr_profile_list(const ck_profile *profile) {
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
