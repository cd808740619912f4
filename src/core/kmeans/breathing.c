// Escapes a local optimum, after Fritzke's breathing k-means. One cycle splits the `depth` clusters
// with the largest sums of squares and runs a few passes ("breathing in"). It then removes the
// `depth` least useful centres and runs a few more ("breathing out"). The result is kept only if
// the exact inertia is lower. The depth shrinks after each cycle that gains little, and the search
// ends at depth 0.
#include "core/kmeans/breathing.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/base/sizes.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/kmeans/breathing_prune.h"
#include "core/kmeans/inertia.h"
#include "core/kmeans/lloyd.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/exact_sum.h"
#include "core/math/fit_rules.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"

// The first depth is k / CENTRES_PER_DEPTH, but at least MIN_DEPTH. The runs within a cycle are
// short, since their last passes would gain far less than a well-placed centre does.
enum { MIN_DEPTH = 5, CENTRES_PER_DEPTH = 8, UPDATES_IN = 5, UPDATES_OUT = 20 };

#define TRIAL_TOLERANCE 0.002
#define MIN_GAIN 1e-4 // of the cost
#define SPLIT_STEP 0x1p-6

typedef struct {
  ck_model *model; // has the best centres so far, and counts the passes
  ck_random *random;
  ck_double_double cost;
  ck_double_double *sums; // each cluster's inertia, from the latest ck_inertia()
  ck_ranked *splits;      // the best model's clusters, scored by their shares of its cost
  ck_sample outliers;     // a sample of its rows, drawn in proportion to their squared distances
} refiner;

// Records a new best model. The distances and state->sums must be its own.
static ck_status set_best(refiner *state, const ck_model *best, ck_double_double cost) {
  state->cost = cost;
  if (cost.head == 0)
    return CK_OK;
  for (int32_t c = 0; c < best->k; c++)
    state->splits[c] = (ck_ranked){ck_quotient(state->sums[c], cost), c};
  return ck_sample_draw(best, state->random, &state->outliers);
}

// For each cluster, one of its sampled rows at random, or -1 if it has none.
static void pick_outliers(const refiner *state, int32_t *rows) {
  const ck_sample *sample = &state->outliers;
  const int64_t first = (int64_t)ck_mulhi(ck_random_bits(state->random), (uint64_t)sample->count);
  memset(rows, -1, (size_t)state->model->k * sizeof *rows);
  for (int64_t i = 0; i < sample->count; i++) {
    const int64_t slot = (first + i) % sample->count;
    rows[sample->nearest[slot].id] = sample->rows[slot];
  }
}

// Splits a cluster by adding a centre: it and the old one move a small step in opposite directions,
// along the line to a sampled row. That row itself would be a poor centre, because with many
// columns it is far from all other rows.
static ck_status split(ck_scope *scope, const refiner *state, const ck_model *grown) {
  const ck_model *model = state->model;
  const ck_dataset *data = model->data;
  const int64_t columns = data->matrix.columns;
  const int32_t depth = grown->k - model->k;
  const int64_t cells = model->k * columns;
  double *centres = CK_ALLOC_HOST(scope, double, cells + depth * columns);
  int32_t *outliers = CK_ALLOC_HOST(scope, int32_t, model->k);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, depth);
  CK_TRY(ck_scope_check(scope));
  pick_outliers(state, outliers);
  ck_rank(state->splits, model->k);
  for (int32_t i = 0; i < depth; i++) {
    const int32_t row = outliers[state->splits[i].index];
    rows[i] = row >= 0 ? row : state->outliers.rows[i];
    state->splits[i].score /= 2; // so that the next cycle tries other clusters too
  }
  CK_TRY(ck_gather_rows(model->shards, rows, depth, grown->centres));
  CK_TRY(ck_download(data, centres + cells, grown->centres, CK_BYTES(centres, depth * columns)));
  CK_TRY(ck_download(data, centres, model->centres, CK_BYTES(centres, cells)));
  for (int64_t i = 0; i < depth; i++) {
    double *centre = centres + state->splits[i].index * columns;
    double *added = centres + cells + i * columns;
    for (int64_t j = 0; j < columns; j++) {
      const double step = (added[j] - centre[j]) * SPLIT_STEP;
      added[j] = centre[j] + step;
      centre[j] -= step;
    }
  }
  return ck_upload(data, grown->centres, centres, CK_BYTES(centres, grown->k * columns));
}

// A short run, whose passes count towards the refined model's.
static ck_status run_trial(ck_model *model, ck_model *trial, int32_t updates) {
  trial->tolerance = TRIAL_TOLERANCE;
  trial->max_updates = (int32_t)ck_min(updates, model->max_updates);
  trial->earlier_passes = ck_all_passes(model);
  CK_TRY(ck_lloyd(trial));
  model->earlier_passes += trial->passes;
  return CK_OK;
}

// The grown model may have more centres than there are distinct rows, so its clusters may be empty.
static ck_status run_cycle(ck_scope *scope, refiner *state, int32_t depth, ck_model *trial) {
  ck_model grown = *state->model;
  grown.k += depth;
  grown.number = CK_GROWN_MODEL;
  grown.checkpoint = NULL;
  grown.may_be_empty = true;
  CK_TRY(ck_model_open(scope, &grown));
  CK_TRY(split(scope, state, &grown));
  CK_TRY(run_trial(state->model, &grown, UPDATES_IN));
  CK_TRY(ck_prune_centres(&grown, state->random, trial->k, trial->centres));
  return run_trial(state->model, trial, UPDATES_OUT);
}

static ck_status refine(ck_scope *scope, refiner *state, bool *moved) {
  ck_model *model = state->model;
  const ck_dataset *data = model->data;
  const int32_t k = model->k;
  ck_model trial = *model;
  trial.number = CK_TRIAL_MODEL;
  trial.checkpoint = NULL;
  trial.may_be_empty = false;
  state->sums = CK_ALLOC_HOST(scope, ck_double_double, k);
  state->splits = CK_ALLOC_HOST(scope, ck_ranked, k);
  CK_TRY(ck_model_open(scope, &trial));
  CK_TRY(ck_sample_open(scope, data, k, &state->outliers));
  ck_double_double cost = {0};
  CK_TRY(ck_model_distances(model));
  CK_TRY(ck_inertia(model, state->sums, &cost));
  CK_TRY(set_best(state, model, cost));
  int32_t depth =
      (int32_t)ck_min(ck_max(MIN_DEPTH, k / CENTRES_PER_DEPTH), ck_min(k, CK_MAX_CLUSTERS - k));
  while (depth > 0 && state->cost.head != 0) {
    ck_scope inner = ck_scope_open(data->backend);
    CK_TRY(ck_scope_close(&inner, run_cycle(&inner, state, depth, &trial)));
    CK_TRY(ck_model_distances(&trial));
    CK_TRY(ck_inertia(&trial, state->sums, &cost));
    if (ck_quotient(cost, state->cost) > 1 - MIN_GAIN)
      depth = 2 * depth / 3;
    if (ck_inertia_less(cost, state->cost)) {
      *moved = true;
      CK_TRY(ck_copy_centres(model, trial.centres, model->centres));
      CK_TRY(set_best(state, &trial, cost));
    }
  }
  return CK_OK;
}

ck_status ck_refine(ck_model *model, ck_random *random, bool *moved) {
  refiner state = {.model = model, .random = random};
  ck_scope scope = ck_scope_open(model->data->backend);
  *moved = false;
  return ck_scope_close(&scope, refine(&scope, &state, moved));
}
