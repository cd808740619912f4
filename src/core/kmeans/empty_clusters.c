// Moves the centre of each empty cluster onto a row. The first attempts take the farthest row of
// each other cluster. That can fill just one cluster at a time: with many columns, a centre on an
// outlying row attracts no other row. So later attempts draw a row for every empty cluster.
#include "core/kmeans/empty_clusters.h"

#include "core/backend/scope.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/io/distinct.h"
#include "core/kmeans/init.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/rng.h"
#include "core/math/topk.h"

enum { FARTHEST_ATTEMPTS = 3 };

static bool is_empty(const ck_model *model, int32_t cluster) {
  return ck_model_weight(model, cluster).head == 0;
}

// The candidates are the farthest row of each cluster, so no two are equal. If they are fewer than
// the empty clusters, the other clusters stay empty until the next call.
static ck_status take_farthest(ck_scope *scope, const ck_model *model, int32_t *count) {
  const ck_dataset *data = model->data;
  ck_shard_set *shards = model->shards;
  ck_ranked *candidates = CK_ALLOC_HOST(scope, ck_ranked, model->k);
  CK_TRY(ck_scope_check(scope));
  if (!model->keeps_distances)
    CK_TRY(ck_model_distances(model));
  const ck_pair *farthest = NULL;
  CK_TRY(ck_farthest_rows(shards, model->number, model->k, &farthest));
  for (int32_t c = 0; c < model->k; c++)
    candidates[c] = (ck_ranked){farthest[c].distance, farthest[c].query};
  ck_rank(candidates, model->k);

  int32_t used = 0;
  int32_t filled = 0;
  for (int32_t c = 0; c < model->k; c++) {
    const bool empty = is_empty(model, c);
    filled += !empty;
    if (!empty || candidates[used].score == 0)
      continue;
    CK_TRY(ck_gather_rows(shards, &candidates[used].index, 1,
                          model->centres + (int64_t)c * data->matrix.columns));
    model->relocated[used++] = c;
  }
  *count = used;
  // Without a candidate, every row equals its centre, so there are as many distinct rows as
  // clusters that have rows.
  return used > 0 ? CK_OK : ck_fail_few_rows(data->backend->error, filled);
}

// The draws do not depend on the fit's seed, since a fit from given centres has none.
static ck_status take_drawn(ck_scope *scope, const ck_model *model, int32_t attempt) {
  const ck_dataset *data = model->data;
  const int32_t k = model->k;
  int32_t *sources = CK_ALLOC_HOST(scope, int32_t, k);
  CK_TRY(ck_scope_check(scope));
  // The old centres, followed by the drawn rows.
  ck_matrix both = ck_doubles(NULL, k, data->matrix.columns);
  for (int32_t c = 0; c < k; c++)
    sources[c] = is_empty(model, c) ? (int32_t)both.rows++ : c;
  both.values = CK_ALLOC(scope, double, (both.rows * both.columns));
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_copy_centres(model, model->centres, both.values));
  CK_TRY(ck_model_distances(model));
  ck_random random = ck_random_stream(0, attempt);
  CK_TRY(ck_draw_centres(model, &random, (int32_t)(both.rows - k),
                         both.values + (int64_t)k * both.columns));
  return ck_gather(data, both, sources, k, model->centres);
}

ck_status ck_relocate_empty_clusters(const ck_model *model, int32_t attempt, int32_t *listed) {
  ck_scope scope = ck_scope_open(model->data->backend);
  *listed = 0;
  return ck_scope_close(&scope, attempt < FARTHEST_ATTEMPTS ? take_farthest(&scope, model, listed)
                                                            : take_drawn(&scope, model, attempt));
}
