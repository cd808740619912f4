// A whole call: load the rows, run each start, and keep the cheapest.
#include "model.h"

static ck_status seed(const ck_model *model, int32_t start) {
  const ck_options *options = model->options;
  ck_random random = ck_random_stream(options->seed, start);
  switch (options->init) {
  case CK_INIT_PLUSPLUS:
    return ck_seed_plusplus(model, &random);
  case CK_INIT_AFKMC2:
    return ck_seed_afkmc2(model, &random);
  case CK_INIT_RANDOM:
    return ck_seed_random(model, &random);
  default:
    return ck_put_centres(model->data, options->start, model->k,
                          model->data->input->metric == CK_METRIC_COSINE, model->centres);
  }
}

// Waits for the back end by asking it for a byte, and adds the time since *mark to a phase.
static ck_status end_phase(const ck_data *data, double *mark, double *phase) {
  char byte = 0;
  CK_TRY(ck_get(data, &byte, data->matrix.values, 1));
  const double now = ck_seconds();
  *phase += now - *mark;
  *mark = now;
  return CK_OK;
}

// For sums that are not negative, which may lie beyond double's range.
static bool cheaper(ck_wide a, ck_wide b) {
  return a.head == 0 || b.head == 0 ? a.head < b.head
                                    : ck_scale(a.head, a.exponent - b.exponent) < b.head;
}

// data->distances holds the distances to the model's centres.
static ck_status keep(const ck_model *model, const double *withinss, ck_wide cost, ck_fit *fit) {
  const ck_data *data = model->data;
  memcpy(fit->withinss, withinss, (size_t)model->k * sizeof *withinss);
  fit->tot_withinss = ck_reported_sum(data, cost);
  fit->passes = model->passes;
  fit->converged = model->converged;
  CK_TRY(ck_get_centres(data, model->centres, model->k, fit->centres));
  CK_TRY(ck_get(data, fit->labels, model->labels, CK_BYTES(fit->labels, data->matrix.rows)));
  return model->options->average_distance ? ck_average_distance(data, &fit->average_distance)
                                          : CK_OK;
}

static ck_status fit_one(ck_scope *scope, const ck_data *data, const ck_options *options,
                         ck_fit *fit, ck_profile *profile) {
  double mark = ck_seconds();
  ck_model model = {.data = data, .options = options, .profile = profile, .k = fit->k};
  model.centres = CK_TAKE(scope, double, (int64_t)fit->k * data->matrix.columns);
  model.labels = CK_TAKE(scope, int32_t, data->matrix.rows);
  CK_TRY(ck_stats_open(scope, data, data->ranges, data->matrix.columns, fit->k, &model.stats));
  model.tail = CK_TAKE_HOST(scope, int64_t, model.stats.size - ck_weight_cell(&model.stats, 0));
  double *withinss = CK_TAKE_HOST(scope, double, fit->k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(end_phase(data, &mark, &profile->upload));

  ck_wide least = {0};
  for (int32_t start = 0; start < options->starts; start++) {
    CK_TRY(seed(&model, start));
    CK_TRY(end_phase(data, &mark, &profile->seeding));
    CK_TRY(ck_lloyd(&model));
    mark = ck_seconds();
    ck_wide cost = {0};
    CK_TRY(ck_measure(data, model.centres, model.labels, false));
    CK_TRY(ck_tally(data, model.labels, model.k, withinss, &cost));
    if (start == 0 || cheaper(cost, least)) {
      least = cost;
      CK_TRY(keep(&model, withinss, cost, fit));
    }
    CK_TRY(end_phase(data, &mark, &profile->summary));
  }
  CK_TRY(ck_total_squares(&model, &fit->totss));
  memset(fit->sizes, 0, (size_t)fit->k * sizeof *fit->sizes);
  for (int64_t i = 0; i < data->matrix.rows; i++)
    fit->sizes[fit->labels[i]++]++;
  return end_phase(data, &mark, &profile->summary);
}

static ck_status fit_all(ck_scope *scope, const ck_input *input, const ck_options *options,
                         ck_fit *fits, int32_t n_fits, ck_profile *profile) {
  double mark = ck_seconds();
  ck_data data = {.backend = scope->backend, .ops = scope->backend->ops, .input = input};
  for (int32_t i = 0; i < n_fits; i++)
    if (fits[i].k > input->source->rows)
      return ck_blame_clusters(&data);
  const double *given = options->init == CK_INIT_GIVEN ? options->start : NULL;
  CK_TRY(ck_data_load(scope, input, given, fits[0].k, &data));
  CK_TRY(end_phase(&data, &mark, &profile->upload));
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
