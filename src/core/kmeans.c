// A whole call: load the rows, run each start, and keep the cheapest.
#include "model.h"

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
                          model->data->input->metric == CK_METRIC_COSINE, model->centres);
  }
}

typedef struct {
  ck_fit *fit;
  ck_wide cost;  // of what `fit` holds
  ck_wide *sums; // room for one a cluster
  bool filled;
} best_fit;

// Copies the model to the fit, unless that holds one as cheap.
static ck_status offer(const ck_model *model, best_fit *best, bool *taken) {
  const ck_data *data = model->data;
  ck_fit *fit = best->fit;
  ck_wide cost = {0};
  CK_TRY(ck_score(model, best->sums, &cost));
  if (best->filled && !ck_cheaper(cost, best->cost))
    return CK_OK;
  best->filled = *taken = true;
  best->cost = cost;
  for (int32_t c = 0; c < model->k; c++)
    fit->withinss[c] = ck_reported_sum(data, best->sums[c]);
  fit->tot_withinss = ck_reported_sum(data, cost);
  fit->converged = model->converged;
  CK_TRY(ck_get_centres(data, model->centres, model->k, fit->centres));
  CK_TRY(ck_get(data, fit->labels, model->labels, CK_BYTES(fit->labels, data->matrix.rows)));
  return model->options->average_distance ? ck_average_distance(data, &fit->average_distance)
                                          : CK_OK;
}

static ck_status run_and_offer(ck_model *model, best_fit *best, bool *taken) {
  CK_TRY(ck_lloyd(model));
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
  CK_TRY(seed(model, &random));
  CK_TRY(ck_end_phase(model->data, &mark, &model->profile->seeding));
  CK_TRY(run_and_offer(model, best, &taken));
  if (model->options->refine && model->k > 1 && model->options->tolerance < 1)
    CK_TRY(ck_refine(model, &random, &moved));
  if (moved) {
    model->earlier_passes += model->passes;
    CK_TRY(run_and_offer(model, best, &taken));
  }
  if (taken)
    best->fit->passes = ck_all_passes(model);
  return CK_OK;
}

static ck_status fit_one(ck_scope *scope, const ck_data *data, const ck_options *options,
                         ck_fit *fit, ck_profile *profile) {
  double mark = ck_seconds();
  ck_model model = {.data = data,
                    .options = options,
                    .profile = profile,
                    .k = fit->k,
                    .tolerance = options->tolerance,
                    .max_updates = options->max_updates,
                    .may_be_empty = options->init == CK_INIT_GIVEN && options->tolerance >= 1};
  best_fit best = {.fit = fit, .sums = CK_TAKE_HOST(scope, ck_wide, fit->k)};
  CK_TRY(ck_model_open(scope, &model));
  CK_TRY(ck_end_phase(data, &mark, &profile->upload));
  for (int32_t start = 0; start < options->starts; start++)
    CK_TRY(run_start(&model, start, &best));
  mark = ck_seconds();
  CK_TRY(ck_total_squares(&model, &fit->totss));
  memset(fit->sizes, 0, (size_t)fit->k * sizeof *fit->sizes);
  for (int64_t i = 0; i < data->matrix.rows; i++)
    fit->sizes[fit->labels[i]++]++;
  return ck_end_phase(data, &mark, &profile->summary);
}

static ck_status fit_all(ck_scope *scope, const ck_input *input, const ck_options *options,
                         ck_fit *fits, int32_t n_fits, ck_profile *profile) {
  double mark = ck_seconds();
  ck_data data = {.backend = scope->backend, .ops = scope->backend->ops, .input = input};
  scope->backend->hooks = &input->hooks;
  for (int32_t i = 0; i < n_fits; i++)
    if (fits[i].k > input->source->rows)
      return ck_blame_clusters(data.backend, data.input);
  const double *given = options->init == CK_INIT_GIVEN ? options->start : NULL;
  CK_TRY(ck_data_load(scope, input, given, fits[0].k, &data));
  CK_TRY(ck_end_phase(&data, &mark, &profile->upload));
  for (int32_t i = 0; i < n_fits; i++) {
    ck_scope inner = ck_scope_open(scope->backend);
    CK_TRY(ck_scope_close(&inner, fit_one(&inner, &data, options, &fits[i], profile)));
  }
  return CK_OK;
}

ck_status ck_kmeans(ck_backend *backend, const ck_input *input, const ck_options *options,
                    ck_fit *fits, int32_t n_fits, ck_profile *profile, ck_error *error) {
  backend->error = error;
  *profile = (ck_profile){0};
  ck_scope scope = ck_scope_open(backend);
  const ck_status status = fit_all(&scope, input, options, fits, n_fits, profile);
  profile->backend_bytes = backend->peak_bytes;
  return ck_scope_close(&scope, status);
}
