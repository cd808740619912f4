// Mini-batch k-means (Sculley, 2010): each centre is the mean of all rows that batches have
// assigned to it. The sums are exact, so the result is the same on every back end. A batch
// is a subsample (subsample.h), and its rows count by the weights that they have in it.
//
// To decide when to stop, a fixed sample is labelled again after every few batches. The share of it
// that has changed cluster is compared with the tolerance.
#include "core/kmeans/minibatch.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/kmeans/lloyd.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/kmeans/subsample.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/math/cluster_sums.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

enum { BATCHES_PER_CHECK = 10, CHECKED_ROWS = 4096, FIRST_BATCHES = 3, FIRST_ROWS_PER_CENTRE = 64 };

int64_t ck_first_batch(const ck_kmeans_params *params, int64_t rows, int32_t k) {
  const int64_t wanted =
      ck_max(FIRST_BATCHES * (int64_t)params->batch_size, FIRST_ROWS_PER_CENTRE * (int64_t)k);
  return ck_min(rows, ck_max(wanted, CHECKED_ROWS));
}

typedef struct {
  int64_t count;
  int32_t *rows;
  double *weights; // or NULL
  ck_pair *before;
  ck_pair *now;
} checked_rows;

// Labels the sample again. It gives the share of the sample's weight that has changed cluster since
// the last time, and an estimate of how many of all rows have.
static ck_status check(const ck_model *model, checked_rows *sample, double *share, int64_t *moved) {
  ck_pair *before = sample->now;
  sample->now = sample->before;
  sample->before = before;
  CK_TRY(ck_nearest_centres(model->shards, sample->rows, sample->count, model->centres, model->k,
                            sample->now));
  double sums[2] = {0, 0};
  *moved = 0;
  for (int64_t i = 0; i < sample->count; i++) {
    const bool has_moved = sample->now[i].id != before[i].id;
    sums[has_moved] += sample->weights == NULL ? 1 : sample->weights[i];
    *moved += has_moved;
  }
  *share = sums[1] == 0 ? 0 : sums[1] / (sums[0] + sums[1]);
  *moved = *moved * model->data->matrix.rows / sample->count;
  return CK_OK;
}

static ck_status open_subsampler(ck_scope *scope, const ck_model *model, int64_t count,
                                 ck_subsampler *sampler) {
  return ck_subsampler_open(&scope->host, model->shards->input,
                            ck_min(count, model->data->matrix.rows), sampler,
                            scope->backend->error);
}

static ck_status draw_checked_rows(ck_scope *scope, const ck_model *model, ck_random *random,
                                   checked_rows *sample) {
  ck_subsampler sampler;
  CK_TRY(open_subsampler(scope, model, CHECKED_ROWS, &sampler));
  sample->rows = CK_ALLOC_HOST(scope, int32_t, sampler.count);
  sample->weights = sampler.weighted ? CK_ALLOC_HOST(scope, double, sampler.count) : NULL;
  sample->before = CK_ALLOC_HOST(scope, ck_pair, sampler.count);
  sample->now = ck_arena_zeros(&scope->host, sampler.count, sizeof *sample->now);
  CK_TRY(ck_scope_check(scope));
  sample->count = ck_subsample(&sampler, ck_random_bits(random), sample->rows, sample->weights);
  return CK_OK;
}

// The source of the batches, and the sums of all batches so far.
typedef struct {
  ck_subsampler first;
  ck_subsampler later;
  int32_t *rows;
  double *weights;
  ck_range weight_range;
  ck_cluster_sums sums;
} batch_stream;

static ck_status open_batches(ck_scope *scope, const ck_model *model, batch_stream *batches) {
  const ck_dataset *data = model->data;
  const int64_t most = ck_first_batch(model->params, data->matrix.rows, model->k);
  CK_TRY(open_subsampler(scope, model, most, &batches->first));
  CK_TRY(open_subsampler(scope, model, model->params->batch_size, &batches->later));
  const bool weighted = batches->first.weighted;
  batches->rows = CK_ALLOC_HOST(scope, int32_t, most);
  batches->weights = weighted ? CK_ALLOC_HOST(scope, double, most) : NULL;
  batches->weight_range = ck_range_join(batches->first.range, batches->later.range);
  const ck_dataset summed = ck_reweighted(data, weighted, batches->weight_range);
  return ck_sums_open(scope, &summed, data->ranges, data->matrix.columns, model->k, &batches->sums);
}

static ck_status add_batch(const ck_model *model, const batch_stream *batches,
                           const ck_subsampler *sampler, ck_random *random) {
  const int64_t count =
      ck_subsample(sampler, ck_random_bits(random), batches->rows, batches->weights);
  const ck_batch_sums_task batch = {.list = {batches->rows, count},
                                    .weights = batches->weights,
                                    .weighted = sampler->weighted,
                                    .weight_range = batches->weight_range,
                                    .centres =
                                        ck_root_centres(model->shards, model->centres, model->k)};
  CK_TRY(ck_add_batch(model->shards, batch, batches->sums));
  ck_model of_batches = *model;
  of_batches.sums = batches->sums;
  return ck_move_centres(&of_batches);
}

static ck_status update(ck_scope *scope, ck_model *model, ck_random *random, int32_t *updates) {
  checked_rows sample = {0};
  batch_stream batches = {0};
  CK_TRY(draw_checked_rows(scope, model, random, &sample));
  CK_TRY(open_batches(scope, model, &batches));
  double share = 0;
  int64_t moved = 0;
  CK_TRY(check(model, &sample, &share, &moved));
  // An exact sum takes fewer than 2^31 terms.
  for (int64_t seen = batches.first.count; model->ending == CK_ENDED_AT_MAX_UPDATES &&
                                           *updates < model->max_updates && seen <= INT32_MAX;
       seen += batches.later.count) {
    CK_TRY(add_batch(model, &batches, *updates == 0 ? &batches.first : &batches.later, random));
    if (++*updates % BATCHES_PER_CHECK != 0)
      continue;
    CK_TRY(check(model, &sample, &share, &moved));
    model->moved_share = share;
    if (share <= model->tolerance)
      model->ending = CK_ENDED_AT_TOLERANCE;
    model->passes = *updates - 1;
    CK_TRY(ck_report_pass(model, CK_STAGE_FITTING, moved));
  }
  return CK_OK;
}

ck_status ck_minibatch(ck_model *model, ck_random *random) {
  const double started = ck_seconds();
  int32_t updates = 0;
  ck_scope scope = ck_scope_open(model->data->backend);
  model->ending = model->tolerance >= 1 ? CK_ENDED_AT_START : CK_ENDED_AT_MAX_UPDATES;
  model->moved_share = 1;
  CK_TRY(ck_scope_close(&scope, update(&scope, model, random, &updates)));
  model->profile->later_passes += ck_seconds() - started;
  const ck_ending ending = model->ending;
  const double moved_share = model->moved_share;
  model->earlier_passes = updates;
  model->max_updates = 0;
  model->keeps_distances = true;
  CK_TRY(ck_lloyd(model));
  model->ending = ending;
  model->moved_share = moved_share;
  return CK_OK;
}
