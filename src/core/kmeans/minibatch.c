// Mini-batch k-means (Sculley, 2010): each centre is the mean of all rows that batches have
// assigned to it. The sums are exact, so the result is the same on every back end.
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
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/topk.h"

enum { BATCHES_PER_CHECK = 10, CHECKED_ROWS = 4096, FIRST_BATCHES = 3, FIRST_ROWS_PER_CENTRE = 64 };

int64_t ck_first_batch(const ck_kmeans_params *params, int64_t rows, int32_t k) {
  const int64_t wanted =
      ck_max(FIRST_BATCHES * (int64_t)params->batch_size, FIRST_ROWS_PER_CENTRE * (int64_t)k);
  return ck_min(rows, ck_max(wanted, CHECKED_ROWS));
}

typedef struct {
  int64_t count;
  int32_t *rows;
  ck_pair *before;
  ck_pair *now;
} checked_rows;

// Labels the sample again. It gives the share of the sample's weight that has changed cluster since
// the last time, and an estimate of how many of all rows have.
static ck_status check(const ck_model *model, checked_rows *sample, double *share, int64_t *moved) {
  const double *weights = model->shards->input->weights;
  const int32_t shift = -model->data->weight_range.high;
  ck_pair *before = sample->now;
  sample->now = sample->before;
  sample->before = before;
  CK_TRY(ck_nearest_centres(model->shards, sample->rows, sample->count, model->centres, model->k,
                            sample->now));
  double sums[2] = {0, 0};
  *moved = 0;
  for (int64_t i = 0; i < sample->count; i++) {
    const bool has_moved = sample->now[i].id != before[i].id;
    sums[has_moved] += weights == NULL ? 1 : ck_scale(weights[sample->rows[i]], shift);
    *moved += has_moved;
  }
  *share = sums[1] == 0 ? 0 : sums[1] / (sums[0] + sums[1]);
  *moved = *moved * model->data->matrix.rows / sample->count;
  return CK_OK;
}

static ck_status update(ck_scope *scope, ck_model *model, ck_random *random, int32_t *updates) {
  const int64_t all = model->data->matrix.rows;
  const int64_t first_batch = ck_first_batch(model->params, all, model->k);
  checked_rows sample = {.count = ck_min(all, CHECKED_ROWS)};
  sample.rows = CK_ALLOC_HOST(scope, int32_t, sample.count);
  sample.before = CK_ALLOC_HOST(scope, ck_pair, sample.count);
  sample.now = ck_arena_zeros(&scope->host, sample.count, sizeof *sample.now);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, first_batch);
  CK_TRY(ck_scope_check(scope));
  double share = 0;
  int64_t moved = 0;
  ck_sample_rows(all, sample.count, ck_random_bits(random), sample.rows);
  CK_TRY(check(model, &sample, &share, &moved));
  // An exact sum takes fewer than 2^31 terms.
  for (int64_t count = first_batch, seen = count;
       model->ending == CK_ENDED_AT_MAX_UPDATES && *updates < model->max_updates &&
       seen <= INT32_MAX;
       seen += count) {
    ck_sample_rows(all, count, ck_random_bits(random), rows);
    CK_TRY(ck_add_batch(model->shards, rows, count, model->centres, model->sums));
    CK_TRY(ck_move_centres(model));
    count = ck_min(model->params->batch_size, all);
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
