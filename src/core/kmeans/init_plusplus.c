// Greedy k-means++ in a few rounds, each of which reads the rows once and places many centres. D^2
// is a row's squared distance to its nearest centre so far.
//
// A round draws a pool of rows in proportion to D^2 as it was when the round began. The first rows
// of the pool are the proposals for new centres. A proposal is accepted with the probability (its
// D^2 now) / (its D^2 then). This is rejection sampling, so accepted proposals follow the current
// D^2 exactly.
//
// Of every `n_local_trials` accepted proposals, the one that would lower the inertia most becomes a
// centre. That gain is estimated on the pool, as the sum over its rows of the share of D^2 that the
// proposal would remove. Only the pairs in which a proposal is nearer to a pool row than that row's
// centre matter. They are few, and one range search finds them all.
#include "core/kmeans/init_plusplus.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/sample.h"
#include "core/distributed/shard_set.h"
#include "core/io/distinct.h"
#include "core/kmeans/init.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

// Shares of a pool row's D^2 are integers, out of this whole, so that a gain does not depend on the
// order in which pairs are added.
#define WHOLE_SHARE UINT32_MAX

enum {
  FIRST_ROUND = 8,     // centres sought while there are fewer than this; later rounds double them
  POOL_PER_CENTRE = 8, // so that a new cluster holds several pool rows
  LEAST_POOL = 1024,
  PAIRS_PER_POOL_ROW = 64
};

typedef struct {
  int32_t slot;
  uint32_t share; // of that pool row's D^2, which would be left with the proposal as a centre
} improvement;

typedef struct {
  const ck_model *model;
  ck_random *random;
  int32_t n_local_trials;
  int32_t proposals;
  int32_t pool;
  int32_t *rows;    // the pool; this array and the next three are on the host
  uint32_t *shares; // what is left of each pool row's D^2
  int64_t *starts;  // proposal p has the improvements from starts[p] to before starts[p + 1]
  improvement *improvements;
} pool_round;

// 2 + ln k candidates for each centre, as in Arthur and Vassilvitskii's own code, but at least 8.
// With few centres more candidates take almost no time, and one misplaced centre raises the inertia
// much.
static int32_t default_trials(int32_t k) {
  int32_t n_local_trials = 2;
  for (int64_t power = 2718; power <= 1000 * (int64_t)k; power = power * 2718 / 1000)
    n_local_trials++;
  return (int32_t)ck_max(n_local_trials, 8);
}

// Chooses the numbers of proposals and of pool rows. Both are limited by the number of rows, so
// that a round needs no more time and memory than a pass, roughly.
static void size_round(pool_round *round, int32_t placed) {
  const int64_t rows = round->model->data->matrix.rows;
  const int64_t sought = ck_min(round->model->k - placed, ck_max(placed, FIRST_ROUND));
  const int64_t wanted = (3 * sought + 1) / 2 * round->n_local_trials;
  round->proposals = (int32_t)ck_min(wanted, ck_max(4 * (int64_t)round->n_local_trials, rows / 16));
  const int64_t pool = ck_max(LEAST_POOL, POOL_PER_CENTRE * (placed + sought));
  round->pool = (int32_t)ck_max(round->proposals, ck_min(pool, ck_max(LEAST_POOL / 8, rows / 2)));
}

static void sort_by_proposal(pool_round *round, const ck_pair *pairs, int64_t count,
                             const double *old_distances) {
  int64_t *next = round->starts + 1;
  for (int64_t i = 0; i < count; i++)
    next[pairs[i].id + 1]++;
  for (int32_t p = 0; p < round->proposals; p++)
    next[p + 1] += next[p];
  for (int64_t i = 0; i < count; i++) {
    const double share = pairs[i].distance / old_distances[pairs[i].query];
    round->improvements[next[pairs[i].id]++] =
        (improvement){pairs[i].query, (uint32_t)(share * WHOLE_SHARE)};
  }
}

static ck_status draw_pool(ck_scope *scope, pool_round *round) {
  const ck_dataset *data = round->model->data;
  ck_shard_set *shards = round->model->shards;
  const int64_t capacity = (int64_t)round->pool * ck_max(PAIRS_PER_POOL_ROW, round->n_local_trials);
  double *proposed = CK_ALLOC(scope, double, (int64_t)round->proposals * data->matrix.columns);
  double *old_distances = CK_ALLOC_HOST(scope, double, round->pool);
  round->starts = ck_arena_zeros(&scope->host, round->proposals + 2, sizeof *round->starts);
  round->improvements = CK_ALLOC_HOST(scope, improvement, capacity);
  round->rows = CK_ALLOC_HOST(scope, int32_t, round->pool);
  round->shares = CK_ALLOC_HOST(scope, uint32_t, round->pool);
  CK_TRY(ck_scope_check(scope));

  double total = 0;
  CK_TRY(ck_sample_weighted(shards, CK_SAMPLE_BY_DISTANCE, round->random, round->pool, round->rows,
                            &total));
  if (total == 0)
    return ck_fail_few_distinct(shards->reader, shards->input);
  CK_TRY(ck_gather_distances(shards, round->rows, round->pool, old_distances));
  CK_TRY(ck_gather_rows(shards, round->rows, round->proposals, proposed));

  // A tight cluster that holds much of the inertia gives more pairs than there is capacity for. The
  // search is then repeated with fewer proposals. The pairs of `n_local_trials` proposals always
  // fit.
  const ck_pair *pairs = NULL;
  int64_t count = 0;
  while (true) {
    CK_TRY(ck_range_search_rows(shards, round->rows, round->pool, proposed, round->proposals,
                                capacity, &pairs, &count));
    if (count <= capacity)
      break;
    round->proposals = (int32_t)ck_max(round->n_local_trials, round->proposals / 4);
  }
  for (int32_t i = 0; i < round->pool; i++)
    round->shares[i] = WHOLE_SHARE;
  sort_by_proposal(round, pairs, count, old_distances);
  return CK_OK;
}

// The proposal's own row is left out. It is in the pool only because it was proposed, so it would
// bias the estimate.
static uint64_t gain(const pool_round *round, int32_t proposal) {
  uint64_t sum = 0;
  for (int64_t i = round->starts[proposal]; i < round->starts[proposal + 1]; i++) {
    const improvement pair = round->improvements[i];
    const uint32_t left = round->shares[pair.slot];
    sum += pair.slot != proposal && pair.share < left ? left - pair.share : 0;
  }
  return sum;
}

// The best of the next `n_local_trials` accepted proposals, or -1 if they run out first.
static int32_t choose(const pool_round *round, int32_t *next) {
  int32_t best = -1;
  uint64_t best_gain = 0;
  for (int32_t accepted = 0; accepted < round->n_local_trials;) {
    if (*next == round->proposals)
      return -1;
    const int32_t proposal = (*next)++;
    if (ck_mulhi(ck_random_bits(round->random), WHOLE_SHARE) >= round->shares[proposal])
      continue;
    accepted++;
    const uint64_t own_gain = gain(round, proposal);
    if (best < 0 || own_gain > best_gain) {
      best = proposal;
      best_gain = own_gain;
    }
  }
  return best;
}

// Places at least one centre, since every proposal is accepted until a centre has been added.
static ck_status run_round(ck_scope *scope, pool_round *round, int32_t *placed) {
  const ck_model *model = round->model;
  size_round(round, *placed);
  CK_TRY(draw_pool(scope, round));
  int32_t added = 0;
  for (int32_t next = 0; *placed + added < model->k;) {
    const int32_t chosen = choose(round, &next);
    if (chosen < 0)
      break;
    for (int64_t i = round->starts[chosen]; i < round->starts[chosen + 1]; i++) {
      const improvement pair = round->improvements[i];
      round->shares[pair.slot] = (uint32_t)ck_min(round->shares[pair.slot], pair.share);
    }
    round->rows[added++] = round->rows[chosen]; // overwrites only proposals already passed
  }
  double *centres = model->centres + (int64_t)*placed * model->data->matrix.columns;
  CK_TRY(ck_gather_rows(model->shards, round->rows, added, centres));
  *placed += added;
  return *placed < model->k ? ck_min_distances(model->shards, centres, added) : CK_OK;
}

ck_status ck_init_plusplus(const ck_model *model, ck_random *random) {
  const int32_t asked = model->params->n_local_trials;
  pool_round round = {.model = model,
                      .random = random,
                      .n_local_trials = asked > 0 ? asked : default_trials(model->k)};
  CK_TRY(ck_init_first_centre(model, random));
  for (int32_t placed = 1; placed < model->k;) {
    ck_scope scope = ck_scope_open(model->data->backend);
    CK_TRY(ck_scope_close(&scope, run_round(&scope, &round, &placed)));
  }
  return CK_OK;
}
