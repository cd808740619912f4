// Runs the rounds of greedy k-means++ (math/plusplus.h) on the shards. Only the pairs in which a
// proposal is nearer to a pool row than that row's centre matter to a gain. They are few, and one
// range search finds them all.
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
#include "core/math/plusplus.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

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

static void sort_by_proposal(pool_round *round, const ck_pair *pairs, int64_t count,
                             const double *old_distances) {
  int64_t *next = round->starts + 1;
  for (int64_t i = 0; i < count; i++)
    next[pairs[i].id + 1]++;
  for (int32_t p = 0; p < round->proposals; p++)
    next[p + 1] += next[p];
  for (int64_t i = 0; i < count; i++)
    round->improvements[next[pairs[i].id]++] = (improvement){
        pairs[i].query, ck_share_left(pairs[i].distance, old_distances[pairs[i].query])};
}

static ck_status draw_pool(ck_scope *scope, pool_round *round) {
  const ck_dataset *data = round->model->data;
  ck_shard_set *shards = round->model->shards;
  const int64_t capacity = (int64_t)round->pool * ck_pairs_per_pool_row(round->n_local_trials);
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

  const ck_pair *pairs = NULL;
  int64_t count = 0;
  while (true) {
    CK_TRY(ck_range_search_rows(shards, round->rows, round->pool, proposed, round->proposals,
                                capacity, &pairs, &count));
    if (count <= capacity)
      break;
    round->proposals = ck_fewer_proposals(round->proposals, round->n_local_trials);
  }
  for (int32_t i = 0; i < round->pool; i++)
    round->shares[i] = CK_WHOLE_SHARE;
  sort_by_proposal(round, pairs, count, old_distances);
  return CK_OK;
}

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
  ck_choice choice = ck_start_choice(round->n_local_trials);
  for (; choice.trials_left > 0 && *next < round->proposals; (*next)++)
    if (ck_accepts_proposal(round->random, round->shares[*next]))
      ck_consider_proposal(&choice, *next, gain(round, *next));
  return ck_chosen_proposal(&choice);
}

// Places at least one centre, since every proposal is accepted until a centre has been added.
static ck_status run_round(ck_scope *scope, pool_round *round, int32_t *placed) {
  const ck_model *model = round->model;
  const ck_pool_size size =
      ck_size_round(model->data->matrix.rows, model->k, *placed, round->n_local_trials);
  round->proposals = size.proposals;
  round->pool = size.pool;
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
  pool_round round = {.model = model,
                      .random = random,
                      .n_local_trials = ck_local_trials(model->params->n_local_trials, model->k)};
  CK_TRY(ck_init_first_centre(model, random));
  for (int32_t placed = 1; placed < model->k;) {
    ck_scope scope = ck_scope_open(model->data->backend);
    CK_TRY(ck_scope_close(&scope, run_round(&scope, &round, &placed)));
  }
  return CK_OK;
}
