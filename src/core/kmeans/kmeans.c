// A whole call: load the rows, run each start, and keep the cheapest.
#include "core/kmeans/model.h"

#include "core/array/array.h"

static ck_status seed(const ck_model *model, ck_random *random) {
  const ck_options *options = model->options;
  switch (options->init) {
  case CK_INIT_PLUSPLUS:
    return ck_seed_plusplus(model, random);
  case CK_INIT_AFKMC2:
    return ck_seed_afkmc2(model, random);
  case CK_INIT_RANDOM:
    return ck_seed_random(model, random);
  default:
    return ck_put_centres(model->data, options->start, model->k,
                          model->data->metric == CK_METRIC_COSINE, model->centres);
  }
}

typedef struct {
  ck_fit *fit;
  ck_wide cost;  // of what `fit` holds
  ck_wide *sums; // room for one a cluster
  bool filled;
} best_fit;

static ck_status fill_out(ck_scope *scope, const ck_model *model, const ck_fit *fit) {
  const ck_data *data = model->data;
  const ck_view centres =
      ck_view_matrix(model->by_column, CK_CELL_DOUBLE, model->k, data->matrix.columns, false);
  ck_view labels = ck_view_matrix(model->team->only.models[model->number].labels, CK_CELL_INTEGER,
                                  data->matrix.rows, 1, false);
  labels.rank = 1;
  const ck_view one = ck_view_constant(1);
  CK_TRY(ck_array_copy(scope, &centres, fit->centres_out));
  return ck_array_map(scope, CK_OP_ADD, &labels, &one, fit->labels_out);
}

static ck_status deliver(const ck_model *model, ck_fit *fit) {
  CK_TRY(ck_give_centres(model, fit));
  fit->filled_out = fit->labels_out != NULL && model->team->only.at_home;
  if (fit->filled_out) {
    ck_scope scope = ck_scope_open(model->data->backend);
    return ck_scope_close(&scope, fill_out(&scope, model, fit));
  }
  return ck_fetch_labels(model->team, model->number, fit->labels);
}

// Copies the model to the fit, unless that holds one as cheap.
static ck_status offer(ck_model *model, best_fit *best, bool *taken) {
  const ck_data *data = model->data;
  ck_fit *fit = best->fit;
  ck_wide cost = {0};
  if (!model->measuring)
    CK_TRY(ck_measure_model(model));
  CK_TRY(ck_score(model, best->sums, &cost));
  if (best->filled && !ck_cheaper(cost, best->cost))
    return CK_OK;
  best->filled = *taken = true;
  best->cost = cost;
  for (int32_t c = 0; c < model->k; c++)
    fit->withinss[c] = ck_reported_sum(data, best->sums[c]);
  for (int32_t c = 0; fit->masses != NULL && c < model->k; c++) {
    const ck_wide mass = ck_model_weight(model, c);
    fit->masses[c] = ck_scale(mass.head, mass.exponent);
  }
  fit->tot_withinss = ck_reported_sum(data, cost);
  fit->converged = model->converged;
  CK_TRY(ck_count_sizes(model, fit->sizes));
  CK_TRY(deliver(model, fit));
  model->heir = NULL;
  return model->options->average_distance ? ck_average_distance(model->team, &fit->average_distance)
                                          : CK_OK;
}

static ck_status run_and_offer(ck_model *model, ck_random *random, best_fit *best, bool *taken) {
  CK_TRY(model->options->batch_size > 0 ? ck_minibatch(model, random) : ck_lloyd(model));
  double mark = ck_seconds();
  CK_TRY(offer(model, best, taken));
  return ck_end_phase(model->data, &mark, &model->profile->summary);
}

// The unrefined model is offered too, so refining cannot make a fit dearer, even by a rounding.
static ck_status run_start(ck_model *model, int32_t start, best_fit *best) {
  ck_random random = ck_random_stream(model->options->seed, start);
  double mark = ck_seconds();
  bool taken = false;
  bool moved = false;
  model->earlier_passes = 0;
  memset(model->moved, -1, CK_RECORDED_PASSES * sizeof *model->moved);
  model->heir = NULL;
  CK_TRY(seed(model, &random));
  model->heir = best->filled ? NULL : best->fit;
  CK_TRY(ck_bequeath(model));
  CK_TRY(ck_end_phase(model->data, &mark, &model->profile->seeding));
  CK_TRY(run_and_offer(model, &random, best, &taken));
  if (model->options->refine && model->k > 1 && model->options->tolerance < 1)
    CK_TRY(ck_refine(model, &random, &moved));
  if (moved) {
    model->earlier_passes += model->passes;
    CK_TRY(run_and_offer(model, &random, best, &taken));
  }
  if (taken)
    best->fit->passes = ck_all_passes(model);
  if (taken && best->fit->moved != NULL)
    memcpy(best->fit->moved, model->moved, CK_RECORDED_PASSES * sizeof *model->moved);
  return CK_OK;
}

static ck_status run_starts(ck_scope *scope, ck_model *model, ck_fit *fit) {
  double mark = ck_seconds();
  best_fit best = {.fit = fit, .sums = CK_TAKE_HOST(scope, ck_wide, fit->k)};
  model->by_column = CK_TAKE(scope, double, (int64_t)fit->k * model->data->matrix.columns);
  model->moved = CK_TAKE_HOST(scope, int32_t, CK_RECORDED_PASSES);
  CK_TRY(ck_model_open(scope, model));
  CK_TRY(ck_end_phase(model->data, &mark, &model->profile->upload));
  for (int32_t start = 0; start < model->options->starts; start++)
    CK_TRY(run_start(model, start, &best));
  mark = ck_seconds();
  CK_TRY(model->options->batch_size > 0 ? ck_total_from_sums(model, best.cost, &fit->totss)
                                        : ck_total_squares(model, &fit->totss));
  return ck_end_phase(model->data, &mark, &model->profile->summary);
}

// After a failure the latest centres are fetched if they can be, and the first error stands.
static ck_status fit_one(ck_team *team, const ck_options *options, bool given, ck_fit *fit,
                         ck_profile *profile) {
  ck_scope scope = ck_scope_open(team->home.backend);
  ck_model model = {.team = team,
                    .data = &team->home,
                    .options = options,
                    .profile = profile,
                    .k = fit->k,
                    .tolerance = options->tolerance,
                    .max_updates = options->max_updates,
                    .may_be_empty = given && options->tolerance >= 1};
  const ck_status status = run_starts(&scope, &model, fit);
  if (status != CK_OK) {
    const ck_error cause = *team->reader->error;
    (void)ck_bequeath(&model);
    *team->reader->error = cause;
  }
  return ck_scope_close(&scope, status);
}

// Mini-batches start from the fits to a sample, which `fits` holds by now unless a start is given.
static ck_status fit_all(ck_team *team, const ck_needs *needs, const ck_options *options,
                         ck_fit *fits, int32_t n_fits, ck_profile *profile) {
  const bool given = options->init == CK_INIT_GIVEN;
  double mark = ck_seconds();
  if (needs->k > team->home.matrix.rows)
    return ck_blame_clusters(team->reader, team->input);
  CK_TRY(ck_team_load(team, needs, given ? options->start : NULL, fits[0].k));
  CK_TRY(ck_end_phase(&team->home, &mark, &profile->upload));
  for (int32_t i = 0; i < n_fits; i++) {
    ck_options own = *options;
    if (options->batch_size > 0) {
      own.init = CK_INIT_GIVEN;
      own.start = given ? options->start : fits[i].centres;
      own.starts = 1;
      own.refine = false;
    }
    CK_TRY(fit_one(team, &own, given, &fits[i], profile));
  }
  return CK_OK;
}

ck_status ck_fit_rows(const ck_engine *engine, const ck_input *input, const ck_options *options,
                      ck_fit *fits, int32_t n_fits, ck_profile *profile, ck_error *error) {
  ck_needs needs = {.models = options->refine && options->batch_size == 0 ? CK_MOST_MODELS : 1,
                    .force_bounds = options->force_bounds,
                    .yinyang_t = options->yinyang_t};
  for (int32_t i = 0; i < n_fits; i++)
    needs.k = (int32_t)ck_max(needs.k, fits[i].k);
  ck_team team;
  ck_status status = ck_team_open(&team, engine, input, &needs, error);
  if (status == CK_OK)
    status = fit_all(&team, &needs, options, fits, n_fits, profile);
  return ck_team_close(&team, &profile->holding, status);
}

ck_status ck_kmeans(const ck_engine *engine, const ck_input *input, const ck_options *options,
                    ck_fit *fits, int32_t n_fits, ck_profile *profile, ck_error *error) {
  *profile = (ck_profile){0};
  const double started = ck_seconds();
  for (int32_t i = 0; options->batch_size > 0 && options->init != CK_INIT_GIVEN && i < n_fits; i++)
    CK_TRY(ck_fit_sample(engine, input, options, &fits[i], error));
  profile->seeding = ck_seconds() - started;
  return ck_fit_rows(engine, input, options, fits, n_fits, profile, error);
}
