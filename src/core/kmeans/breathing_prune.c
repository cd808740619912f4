// Finds the centres whose removal would raise the inertia least. That rise is a centre's utility.
// It is estimated from a sample in which every cluster has the same expected number of rows.
#include "core/kmeans/breathing_prune.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/sample.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/exact_sum.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

enum { ROWS_PER_CENTRE = 16, MIN_SAMPLE = 256 };

typedef struct {
  double gap;        // the mean rise in its sampled rows' squared distances, were it removed
  int32_t rows;      // sampled
  int32_t neighbour; // the second nearest centre of most of them, if one has a majority
  int32_t votes;
  bool frozen;
} utility;

ck_status ck_sample_open(ck_scope *scope, const ck_dataset *data, int32_t k, ck_sample *sample) {
  const int64_t most = ck_max(MIN_SAMPLE, ck_max(4 * (int64_t)k, data->matrix.rows / 2));
  const int64_t count = ck_min(ROWS_PER_CENTRE * (int64_t)k, most);
  *sample = (ck_sample){.count = count};
  sample->rows = CK_ALLOC_HOST(scope, int32_t, count);
  sample->nearest = CK_ALLOC_HOST(scope, ck_pair, count);
  return ck_scope_check(scope);
}

ck_status ck_sample_draw(const ck_model *model, ck_random *random, const ck_sample *sample) {
  double total = 0;
  CK_TRY(ck_sample_weighted(model->shards, CK_SAMPLE_BY_DISTANCE, random, sample->count,
                            sample->rows, &total));
  if (total == 0)
    memset(sample->rows, 0, (size_t)CK_BYTES(sample->rows, sample->count));
  return ck_nearest_centres(model->shards, sample->rows, sample->count, model->centres, model->k,
                            sample->nearest);
}

// Sets each row's distance to the inverse of its cluster's share of the weight, so that sampling by
// distance draws from all clusters equally.
static ck_status equalise_sampling(ck_scope *scope, const ck_model *model, const double *shares) {
  double *inverses = CK_ALLOC_HOST(scope, double, model->k);
  CK_TRY(ck_scope_check(scope));
  for (int32_t c = 0; c < model->k; c++)
    inverses[c] = 1 / (shares[c] + 0x1p-900);
  const ck_task task = {.kind = CK_TASK_DISTANCES_BY_LABEL,
                        .distances_by_label = {model->number, model->k, inverses}};
  return ck_broadcast_task(model->shards, task);
}

// Finds each sampled row's second nearest centre. The number of any other centre differs from that
// of the row's own in some bit. So for each bit, the rows are labelled among the centres that
// differ from their own in that bit, and the nearest of those results is the answer.
static ck_status find_second_nearest(ck_scope *scope, const ck_model *model,
                                     const ck_sample *sample, ck_ranked *next) {
  const ck_dataset *data = model->data;
  double *centres = CK_ALLOC(scope, double, (int64_t)model->k * data->matrix.columns);
  int32_t *members = CK_ALLOC_HOST(scope, int32_t, model->k);
  int32_t *slots = CK_ALLOC_HOST(scope, int32_t, sample->count);
  ck_sample part = {0};
  CK_TRY(ck_sample_open(scope, data, model->k, &part));
  for (int64_t i = 0; i < sample->count; i++)
    next[i] = (ck_ranked){INFINITY, 0};
  for (int32_t search = 0; (model->k - 1) >> (search / 2) != 0; search++) {
    const int32_t bit = search / 2;
    int32_t count = 0;
    for (int32_t c = 0; c < model->k; c++)
      if ((c >> bit & 1) == search % 2)
        members[count++] = c;
    part.count = 0;
    for (int32_t i = 0; i < sample->count; i++)
      if ((sample->nearest[i].id >> bit & 1) != search % 2) {
        slots[part.count] = i;
        part.rows[part.count++] = sample->rows[i];
      }
    if (part.count == 0)
      continue;
    CK_TRY(ck_gather_centres(model, members, count, centres));
    CK_TRY(ck_nearest_centres(model->shards, part.rows, part.count, centres, count, part.nearest));
    for (int64_t i = 0; i < part.count; i++)
      if (part.nearest[i].distance < next[slots[i]].score)
        next[slots[i]] = (ck_ranked){part.nearest[i].distance, members[part.nearest[i].id]};
  }
  return CK_OK;
}

// The neighbour is found by Boyer and Moore's majority vote.
static void add_row(utility *centre, double own, ck_ranked next) {
  centre->gap += (next.score - own - centre->gap) / ++centre->rows;
  if (centre->votes == 0)
    centre->neighbour = next.index;
  centre->votes += centre->neighbour == next.index ? 1 : -1;
}

// Removes centres in the order of their utility. Two centres close together both have a low
// utility, although only one can be spared. So when one is removed its neighbour is frozen, and a
// second round removes frozen centres only if it must.
static void choose_kept(ck_ranked *ranks, utility *utilities, int32_t k, int32_t keep,
                        int32_t *kept) {
  int32_t left = k;
  for (int32_t c = 0; c < k; c++)
    kept[c] = c;
  ck_rank(ranks, k);
  for (int32_t round = 0; round < 2; round++)
    for (int32_t i = k - 1; i >= 0 && left > keep; i--) {
      const int32_t c = ranks[i].index;
      if (kept[c] < 0 || (round == 0 && utilities[c].frozen))
        continue;
      kept[c] = -1;
      left--;
      utilities[utilities[c].neighbour].frozen |= utilities[c].rows > 0;
    }
  for (int32_t c = 0, count = 0; c < k; c++)
    if (kept[c] >= 0)
      kept[count++] = c;
}

static ck_status prune_centres(ck_scope *scope, const ck_model *model, ck_random *random,
                               int32_t keep, double *centres) {
  const int32_t k = model->k;
  ck_sample sample = {0};
  CK_TRY(ck_sample_open(scope, model->data, k, &sample));
  ck_ranked *next = CK_ALLOC_HOST(scope, ck_ranked, sample.count);
  ck_ranked *ranks = CK_ALLOC_HOST(scope, ck_ranked, k);
  double *shares = CK_ALLOC_HOST(scope, double, k);
  int32_t *kept = CK_ALLOC_HOST(scope, int32_t, k);
  utility *utilities = ck_arena_zeros(&scope->host, k, sizeof *utilities);
  CK_TRY(ck_scope_check(scope));
  const ck_double_double weight = ck_total_weight(model);
  for (int32_t c = 0; c < k; c++)
    shares[c] = ck_quotient(ck_model_weight(model, c), weight);
  CK_TRY(equalise_sampling(scope, model, shares));
  CK_TRY(ck_sample_draw(model, random, &sample));
  CK_TRY(find_second_nearest(scope, model, &sample, next));
  for (int64_t i = 0; i < sample.count; i++)
    add_row(&utilities[sample.nearest[i].id], sample.nearest[i].distance, next[i]);
  for (int32_t c = 0; c < k; c++) {
    const bool unknown = utilities[c].rows == 0 && shares[c] > 0;
    ranks[c] = (ck_ranked){unknown ? INFINITY : shares[c] * utilities[c].gap, c};
  }
  choose_kept(ranks, utilities, k, keep, kept);
  return ck_gather_centres(model, kept, keep, centres);
}

ck_status ck_prune_centres(const ck_model *model, ck_random *random, int32_t keep,
                           double *centres) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, prune_centres(&scope, model, random, keep, centres));
}
