// A whole call of k-means: runs the fits that suit a batch in one, and the others on shards.
#include "core/kmeans/kmeans.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/frame.h"
#include "core/distributed/load.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/io/distinct.h"
#include "core/kmeans/batch_queue.h"
#include "core/kmeans/minibatch.h"
#include "core/kmeans/params.h"
#include "core/kmeans/size_limits.h"
#include "core/kmeans/starts.h"
#include "core/kmeans/subsample.h"
#include "core/local/dataset.h"
#include "core/math/fit_rules.h"
#include "core/math/rng.h"
#include "core/shard/workload.h"

// Unless a start is given, mini-batches start from the centres that fit_growing_sample() has left
// in `fits`.
static ck_status fit_all(ck_shard_set *shards, const ck_workload *workload,
                         const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                         ck_profile *profile) {
  const bool given = params->init == CK_INIT_GIVEN;
  double mark = ck_seconds();
  if (workload->k > shards->root.matrix.rows)
    return ck_fail_few_distinct(shards->reader, shards->input);
  for (int32_t i = 0; i < n_fits; i++)
    CK_TRY(
        ck_check_size_limits(params, shards->root.matrix.rows, fits[i].k, shards->reader->error));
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
    if (!fits[i].is_complete)
      CK_TRY(ck_fit_on_shards(shards, &own, given, &fits[i], profile));
  }
  return CK_OK;
}

ck_workload ck_kmeans_workload(const ck_kmeans_params *params, int32_t k) {
  return (ck_workload){.k = k,
                       .models = params->refine && params->batch_size == 0 ? CK_MAX_MODELS : 1,
                       .fits = true,
                       .moves_single_rows =
                           params->finish == CK_FINISH_HARTIGAN && params->batch_size == 0,
                       .limits_sizes = params->size_rule != CK_SIZES_FREE,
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

// Mini-batches stay in the local minimum of their start, and with weights those minima can differ
// much. So with weights the start is refined if that is quick, and finished if some rows are heavy,
// since then single moves gain much. Without weights it stays plain, so that a seed gives the same
// fit in every release.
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

ck_status ck_kmeans_on_shards(const ck_resources *resources, const ck_input *input,
                              const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                              ck_profile *profile, ck_error *error) {
  const double started = ck_seconds();
  for (int32_t i = 0; params->batch_size > 0 && params->init != CK_INIT_GIVEN && i < n_fits; i++)
    CK_TRY(fit_growing_sample(resources, input, params, &fits[i], error));
  profile->seeding += ck_seconds() - started;
  return fit_rows(resources, input, params, fits, n_fits, profile, error);
}

// Sets `is_complete` in the fits that it fills.
static ck_status fit_in_batches(ck_arena *memory, const ck_resources *resources,
                                const ck_input *input, const ck_kmeans_params *params, ck_fit *fits,
                                int32_t n_fits, ck_profile *profile, ck_error *error) {
  ck_fit_request *requests = ck_arena_alloc(memory, n_fits, sizeof *requests);
  CK_TRY(ck_arena_check(memory, error));
  for (int32_t i = 0; i < n_fits; i++)
    requests[i] =
        (ck_fit_request){*input, fits[i].k, params->init == CK_INIT_GIVEN ? params->start : NULL};
  ck_batch_queue queue;
  ck_status status =
      ck_batch_queue_open(&queue, resources, params, requests, n_fits, profile, error);
  for (int32_t i = 0; status == CK_OK && i < n_fits; i++)
    status = ck_take_batched_fit(&queue, i, &fits[i], &fits[i].is_complete);
  return ck_batch_queue_close(&queue, status);
}

ck_status ck_kmeans(const ck_resources *resources, const ck_input *input,
                    const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                    ck_profile *profile, ck_error *error) {
  *profile = (ck_profile){0};
  for (int32_t i = 0; i < n_fits; i++)
    fits[i].is_complete = false;
  ck_arena memory = {0};
  const ck_status status =
      fits->labels_out != NULL
          ? CK_OK
          : fit_in_batches(&memory, resources, input, params, fits, n_fits, profile, error);
  ck_arena_release(&memory);
  CK_TRY(status);
  for (int32_t i = 0; i < n_fits; i++)
    if (!fits[i].is_complete)
      return ck_kmeans_on_shards(resources, input, params, fits, n_fits, profile, error);
  return CK_OK;
}
