// Moves the centre of each empty cluster onto a row that lies far from its own centre.
#include "core/kmeans/empty_clusters.h"

#include "core/backend/scope.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/io/distinct.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/topk.h"

// The candidates are the farthest row of each cluster, so no two are equal. If they are fewer than
// the empty clusters, the other clusters stay empty until the next call.
static ck_status relocate(ck_scope *scope, const ck_model *model, int32_t *count) {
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
    const bool empty = ck_model_weight(model, c).head == 0;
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

ck_status ck_relocate_empty_clusters(const ck_model *model, int32_t *count) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, relocate(&scope, model, count));
}
