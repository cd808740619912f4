// A whole call of k-means: loads the rows, runs each start, and keeps the fit of least inertia.
#include "core/kmeans/kmeans.h"

#include "core/array/array.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/data/view.h"
#include "core/distributed/collectives.h"
#include "core/distributed/frame.h"
#include "core/distributed/load.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/io/distinct.h"
#include "core/kmeans/breathing.h"
#include "core/kmeans/finish.h"
#include "core/kmeans/inertia.h"
#include "core/kmeans/init.h"
#include "core/kmeans/init_afkmc2.h"
#include "core/kmeans/init_plusplus.h"
#include "core/kmeans/lloyd.h"
#include "core/kmeans/minibatch.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/kmeans/subsample.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/math/dtype.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "core/math/operators.h"
#include "core/math/rng.h"
#include "core/shard/workload.h"

static ck_status init_centres(const ck_model *model, ck_random *random) {
  const ck_kmeans_params *params = model->params;
  switch (params->init) {
  case CK_INIT_PLUSPLUS:
    return ck_init_plusplus(model, random);
  case CK_INIT_AFKMC2:
    return ck_init_afkmc2(model, random);
  case CK_INIT_RANDOM:
    return ck_init_random(model, random);
  default:
    return ck_upload_centres(model->data, params->start, model->k,
                             model->data->metric == CK_METRIC_COSINE, model->centres);
  }
}

typedef struct {
  ck_fit *fit;
  ck_double_double cost;  // of what `fit` holds
  ck_double_double *sums; // scratch, with one for each cluster
  bool filled;
} best_fit;

static ck_status fill_out(ck_scope *scope, const ck_model *model, const ck_fit *fit) {
  const ck_dataset *data = model->data;
  const ck_view centres =
      ck_view_matrix(model->by_column, CK_DTYPE_DOUBLE, model->k, data->matrix.columns, false);
  ck_view labels = ck_view_matrix(model->shards->single.models[model->number].labels,
                                  CK_DTYPE_INTEGER, data->matrix.rows, 1, false);
  labels.rank = 1;
  const ck_view one = ck_view_constant(1);
  CK_TRY(ck_array_copy(scope, &centres, fit->centres_out));
  return ck_array_map(scope, CK_OP_ADD, &labels, &one, fit->labels_out);
}

static ck_status copy_result(const ck_model *model, ck_fit *fit) {
  CK_TRY(ck_download_centres(model, fit));
  fit->filled_out = fit->labels_out != NULL && model->shards->shares_root;
  if (fit->filled_out) {
    ck_scope scope = ck_scope_open(model->data->backend);
    return ck_scope_close(&scope, fill_out(&scope, model, fit));
  }
  return ck_fetch_labels(model->shards, model->number, fit->labels);
}

// Copies the model to the fit, unless the fit already holds one whose inertia is no higher.
static ck_status keep_if_best(ck_model *model, best_fit *best, bool *kept) {
  const ck_dataset *data = model->data;
  ck_fit *fit = best->fit;
  ck_double_double cost = {0};
  if (!model->keeps_distances)
    CK_TRY(ck_model_distances(model));
  CK_TRY(ck_inertia(model, best->sums, &cost));
  if (best->filled && !ck_inertia_less(cost, best->cost))
    return CK_OK;
  best->filled = *kept = true;
  best->cost = cost;
  for (int32_t c = 0; c < model->k; c++)
    fit->withinss[c] = ck_reported_sum(data, best->sums[c]);
  for (int32_t c = 0; fit->masses != NULL && c < model->k; c++) {
    const ck_double_double mass = ck_model_weight(model, c);
    fit->masses[c] = ck_scale(mass.head, mass.exponent);
  }
  fit->tot_withinss = ck_reported_sum(data, cost);
  fit->ending = model->ending;
  fit->moved_share = model->moved_share;
  CK_TRY(ck_count_sizes(model, fit->sizes));
  CK_TRY(copy_result(model, fit));
  model->checkpoint = NULL;
  return model->params->average_distance
             ? ck_average_distance(model->shards, &fit->average_distance)
             : CK_OK;
}

static bool finishes(const ck_model *model) {
  return model->params->finish != CK_FINISH_NONE && model->ending != CK_ENDED_AT_MAX_UPDATES;
}

static ck_status finish_and_keep_if_best(ck_model *model, best_fit *best, bool *kept) {
  if (finishes(model))
    CK_TRY(ck_finish(model));
  double mark = ck_seconds();
  CK_TRY(keep_if_best(model, best, kept));
  return ck_end_phase(model->data, &mark, &model->profile->summary);
}

// The model is a candidate both before and after refining, so refining can never raise a fit's
// inertia. Refining starts from the unfinished centres, so finishing cannot raise it either.
static ck_status refine_start(ck_scope *scope, ck_model *model, ck_random *random, best_fit *best,
                              bool *kept) {
  const bool finishing = finishes(model);
  double *unfinished =
      finishing ? CK_ALLOC(scope, double, (int64_t)model->k * model->data->matrix.columns) : NULL;
  CK_TRY(ck_scope_check(scope));
  if (finishing)
    CK_TRY(ck_copy_centres(model, model->centres, unfinished));
  CK_TRY(finish_and_keep_if_best(model, best, kept));
  if (finishing) {
    CK_TRY(ck_copy_centres(model, unfinished, model->centres));
    CK_TRY(ck_run_pass(model, CK_STAGE_FITTING, ck_seconds()));
  }
  bool moved = false;
  CK_TRY(ck_refine(model, random, &moved));
  if (!moved)
    return CK_OK;
  model->earlier_passes += model->passes;
  CK_TRY(ck_lloyd(model));
  return finish_and_keep_if_best(model, best, kept);
}

static ck_status run_start(ck_model *model, int32_t start, best_fit *best) {
  const ck_kmeans_params *params = model->params;
  const size_t record_bytes = CK_RECORDED_PASSES * sizeof(int32_t);
  ck_random random = ck_random_stream(params->seed, start);
  double mark = ck_seconds();
  model->earlier_passes = model->finishing_passes = 0;
  memset(model->moved, -1, record_bytes);
  memset(model->stages, 0, record_bytes);
  model->checkpoint = NULL;
  CK_TRY(init_centres(model, &random));
  model->checkpoint = best->filled ? NULL : best->fit;
  CK_TRY(ck_save_checkpoint(model));
  CK_TRY(ck_end_phase(model->data, &mark, &model->profile->seeding));
  CK_TRY(params->batch_size > 0 ? ck_minibatch(model, &random) : ck_lloyd(model));
  bool kept = false;
  ck_scope scope = ck_scope_open(model->data->backend);
  CK_TRY(params->refine && model->k > 1 && params->tolerance < 1
             ? ck_scope_close(&scope, refine_start(&scope, model, &random, best, &kept))
             : finish_and_keep_if_best(model, best, &kept));
  if (!kept)
    return CK_OK;
  best->fit->passes = ck_all_passes(model);
  best->fit->finishing_passes = model->finishing_passes;
  if (best->fit->moved != NULL) {
    memcpy(best->fit->moved, model->moved, record_bytes);
    memcpy(best->fit->stages, model->stages, record_bytes);
  }
  return CK_OK;
}

static ck_status run_starts(ck_scope *scope, ck_model *model, ck_fit *fit) {
  double mark = ck_seconds();
  best_fit best = {.fit = fit, .sums = CK_ALLOC_HOST(scope, ck_double_double, fit->k)};
  model->by_column = CK_ALLOC(scope, double, (int64_t)fit->k * model->data->matrix.columns);
  model->moved = CK_ALLOC_HOST(scope, int32_t, CK_RECORDED_PASSES);
  model->stages = CK_ALLOC_HOST(scope, int32_t, CK_RECORDED_PASSES);
  CK_TRY(ck_model_open(scope, model));
  CK_TRY(ck_end_phase(model->data, &mark, &model->profile->upload));
  for (int32_t start = 0; start < model->params->n_init; start++)
    CK_TRY(run_start(model, start, &best));
  mark = ck_seconds();
  CK_TRY(model->params->batch_size > 0 ? ck_total_from_sums(model, best.cost, &fit->totss)
                                       : ck_total_squares(model, &fit->totss));
  return ck_end_phase(model->data, &mark, &model->profile->summary);
}

// After a failure it tries to save the latest centres. If that fails too, the first error is the
// one reported.
static ck_status fit_one(ck_shard_set *shards, const ck_kmeans_params *params, bool given,
                         ck_fit *fit, ck_profile *profile) {
  ck_scope scope = ck_scope_open(shards->root.backend);
  ck_model model = {.shards = shards,
                    .data = &shards->root,
                    .params = params,
                    .profile = profile,
                    .k = fit->k,
                    .tolerance = params->tolerance,
                    .max_updates = params->max_updates,
                    .may_be_empty =
                        given && params->tolerance >= 1 && params->finish == CK_FINISH_NONE};
  const ck_status status = run_starts(&scope, &model, fit);
  if (status != CK_OK) {
    const ck_error cause = *shards->reader->error;
    (void)ck_save_checkpoint(&model);
    *shards->reader->error = cause;
  }
  return ck_scope_close(&scope, status);
}

// Unless a start is given, mini-batches start from the centres that fit_growing_sample() has left
// in `fits`.
static ck_status fit_all(ck_shard_set *shards, const ck_workload *workload,
                         const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                         ck_profile *profile) {
  const bool given = params->init == CK_INIT_GIVEN;
  double mark = ck_seconds();
  if (workload->k > shards->root.matrix.rows)
    return ck_fail_few_distinct(shards->reader, shards->input);
  const ck_targets start = {given ? params->start : NULL, given ? fits[0].k : 0, NULL};
  CK_TRY(ck_shard_set_load(shards, workload, start));
  CK_TRY(ck_end_phase(&shards->root, &mark, &profile->upload));
  for (int32_t i = 0; i < n_fits; i++) {
    ck_kmeans_params own = *params;
    if (params->batch_size > 0) {
      own.init = CK_INIT_GIVEN;
      own.start = given ? params->start : fits[i].centres;
      own.n_init = 1;
      own.refine = false;
      own.finish = CK_FINISH_NONE;
    }
    CK_TRY(fit_one(shards, &own, given, &fits[i], profile));
  }
  return CK_OK;
}

ck_workload ck_kmeans_workload(const ck_kmeans_params *params, int32_t k) {
  return (ck_workload){.k = k,
                       .models = params->refine && params->batch_size == 0 ? CK_MAX_MODELS : 1,
                       .fits = true,
                       .moves_single_rows =
                           params->finish == CK_FINISH_HARTIGAN && params->batch_size == 0,
                       .yinyang_t = params->yinyang_t};
}

static ck_status fit_rows(const ck_resources *resources, const ck_input *input,
                          const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                          ck_profile *profile, ck_error *error) {
  ck_workload workload = ck_kmeans_workload(params, 0);
  workload.force_bounds = resources->testing.force_bounds;
  for (int32_t i = 0; i < n_fits; i++)
    workload.k = (int32_t)ck_max(workload.k, fits[i].k);
  ck_shard_set shards;
  ck_status status = ck_shard_set_open(&shards, resources, input, &workload, error);
  if (status == CK_OK)
    status = fit_all(&shards, &workload, params, fits, n_fits, profile);
  return ck_shard_set_close(&shards, &profile->placement, status);
}

// Narrows a copy of the input, and of its source, to a subsample.
static ck_status take_subsample(ck_arena *memory, const ck_subsampler *sampler, uint64_t seed,
                                ck_input *input, ck_source *source, ck_error *error) {
  int32_t *rows = ck_arena_alloc(memory, sampler->count, sizeof *rows);
  double *weights =
      sampler->weighted ? ck_arena_alloc(memory, sampler->count, sizeof *weights) : NULL;
  CK_TRY(ck_arena_check(memory, error));
  const int64_t drawn = ck_subsample(sampler, ck_mix(seed), rows, weights);
  for (int64_t i = 0; i < drawn; i++)
    rows[i] = (int32_t)ck_source_original_row(source, rows[i]);
  source->rows = drawn;
  source->kept = rows;
  input->weights = weights;
  return CK_OK;
}

// Batches stay in the local minimum of their start, and with weights those minima can differ much.
// So with weights the start is refined if that is quick, and finished if some rows are heavy, since
// then single moves gain much. Without weights it stays plain, so that a seed gives the same fit in
// every release.
static ck_kmeans_params params_for_start(const ck_kmeans_params *params, const ck_input *input,
                                         const ck_subsampler *sampler, int32_t k) {
  // The time of a pass follows this product.
  const bool quick = (double)sampler->count * k * (input->source->columns + 10) <= 0x1p25;
  ck_kmeans_params own = *params;
  own.batch_size = 0;
  own.average_distance = false;
  own.refine = params->refine || (input->weights != NULL && quick);
  own.finish = sampler->n_heavy > 0 && params->tolerance < 1 ? CK_FINISH_HARTIGAN : CK_FINISH_NONE;
  return own;
}

// Fits a subsample of `count` rows, in this process.
static ck_status fit_sample(ck_arena *memory, const ck_resources *resources, const ck_input *input,
                            const ck_kmeans_params *params, int64_t count, ck_fit *fit,
                            ck_error *error) {
  ck_subsampler sampler;
  CK_TRY(ck_subsampler_open(memory, input, count, &sampler, error));
  ck_source source = *input->source;
  ck_input sample = *input;
  sample.source = &source;
  if (count < source.rows)
    CK_TRY(take_subsample(memory, &sampler, params->seed, &sample, &source, error));
  sample.hooks.pass = NULL;
  ck_resources here = *resources;
  here.workers = 0;
  const ck_kmeans_params plain = params_for_start(params, input, &sampler, fit->k);
  ck_fit start = *fit;
  start.centres_out = start.labels_out = NULL;
  ck_profile unused = {0};
  const ck_status status = fit_rows(&here, &sample, &plain, &start, 1, &unused, error);
  fit->has_centres = start.has_centres;
  return status;
}

// Puts a start for mini-batches in fit->centres: the fit to a sample of the rows. If the sample
// gives a data error, such as too few distinct rows, it tries larger ones, up to all rows.
static ck_status fit_growing_sample(const ck_resources *resources, const ck_input *input,
                                    const ck_kmeans_params *params, ck_fit *fit, ck_error *error) {
  enum { GROWTH = 8 };
  const int64_t all = input->source->rows;
  for (int64_t count = ck_first_batch(params, all, fit->k);; count = ck_min(GROWTH * count, all)) {
    ck_arena memory = {0};
    const ck_status status = fit_sample(&memory, resources, input, params, count, fit, error);
    ck_arena_release(&memory);
    if (status != CK_ERROR_ARGUMENT || count == all)
      return status;
    *error = (ck_error){0};
  }
}

ck_status ck_kmeans(const ck_resources *resources, const ck_input *input,
                    const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                    ck_profile *profile, ck_error *error) {
  *profile = (ck_profile){0};
  const double started = ck_seconds();
  for (int32_t i = 0; params->batch_size > 0 && params->init != CK_INIT_GIVEN && i < n_fits; i++)
    CK_TRY(fit_growing_sample(resources, input, params, &fits[i], error));
  profile->seeding = ck_seconds() - started;
  return fit_rows(resources, input, params, fits, n_fits, profile, error);
}
