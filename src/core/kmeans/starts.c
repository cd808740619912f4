// Runs each start of one fit on loaded shards, and keeps the result of least inertia.
#include "core/kmeans/starts.h"

#include "core/array/array.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/view.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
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
#include "core/kmeans/population.h"
#include "core/kmeans/size_limits.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/math/dtype.h"
#include "core/math/exact_sum.h"
#include "core/math/fit_rules.h"
#include "core/math/operators.h"
#include "core/math/rng.h"

#include <string.h>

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
  for (int32_t c = 0; fit->masses != NULL && c < model->k; c++)
    fit->masses[c] = ck_as_double(ck_model_weight(model, c));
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
  return ck_is_to_finish(model->params->finish, model->ending);
}

static ck_status finish_and_keep_if_best(ck_model *model, best_fit *best, bool *kept) {
  if (finishes(model))
    CK_TRY(ck_finish(model));
  double mark = ck_seconds();
  CK_TRY(keep_if_best(model, best, kept));
  return ck_end_phase(model->data, &mark, &model->profile->summary);
}

typedef struct {
  ck_model *model;
  best_fit *best;
  bool *kept;
} start_state;

// Converges from the centres that refining has put into the model.
static ck_status keep_new_centres(void *context) {
  const start_state *start = context;
  ck_model *model = start->model;
  model->earlier_passes += model->passes;
  CK_TRY(ck_lloyd(model));
  return finish_and_keep_if_best(model, start->best, start->kept);
}

// The model is a candidate both before and after refining, so refining can never raise a fit's
// inertia. Refining starts from the unfinished centres, so finishing cannot raise it either.
static ck_status refine_start(ck_scope *scope, ck_model *model, int32_t number, ck_random *random,
                              best_fit *best, bool *kept) {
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
  start_state start = {model, best, kept};
  if (moved)
    CK_TRY(keep_new_centres(&start));
  if (model->params->effort <= 1)
    return CK_OK;
  return ck_search_population(
      model, random, (model->params->effort - 1) * ck_all_passes(model),
      (ck_best_keeper){keep_new_centres, &start, &best->fit->tot_withinss, number});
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
             ? ck_scope_close(&scope, refine_start(&scope, model, start, &random, best, &kept))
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
  if (model->params->size_rule != CK_SIZES_FREE)
    CK_TRY(ck_size_limits_open(scope, model->shards, model->params, model->k, model->may_be_empty,
                               &model->size_limits));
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
ck_status ck_fit_on_shards(ck_shard_set *shards, const ck_kmeans_params *params, bool given,
                           ck_fit *fit, ck_profile *profile) {
  ck_scope scope = ck_scope_open(shards->root.backend);
  ck_model model = {.shards = shards,
                    .data = &shards->root,
                    .params = params,
                    .profile = profile,
                    .k = fit->k,
                    .tolerance = params->tolerance,
                    .max_updates = params->max_updates,
                    .may_be_empty = ck_returns_given_start(params, given)};
  const ck_status status = run_starts(&scope, &model, fit);
  if (status != CK_OK) {
    const ck_error cause = *shards->reader->error;
    (void)ck_save_checkpoint(&model);
    *shards->reader->error = cause;
  }
  return ck_scope_close(&scope, status);
}
