// Moves the centre of each empty cluster onto a row. The first attempts take the farthest row of
// each other cluster. That can fill just one cluster at a time: with many columns, a centre on an
// outlying row attracts no other row. So later attempts draw a row for every empty cluster.
#include "core/kmeans/empty_clusters.h"

#include "core/array/array.h"
#include "core/backend/scope.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "core/distributed/collectives.h"
#include "core/io/distinct.h"
#include "core/kmeans/init.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/fit_rules.h"
#include "core/math/rng.h"
#include "core/math/topk.h"

// Writes up to *count rows to `to`, and sets *count to their number. They are the farthest rows of
// their clusters, so no two are equal.
static ck_status take_farthest(ck_scope *scope, const ck_model *model, int32_t *count, double *to) {
  ck_ranked *candidates = CK_ALLOC_HOST(scope, ck_ranked, model->k);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, *count);
  CK_TRY(ck_scope_check(scope));
  if (!model->keeps_distances)
    CK_TRY(ck_model_distances(model));
  const ck_pair *farthest = NULL;
  CK_TRY(ck_farthest_rows(model->shards, model->number, model->k, &farthest));
  for (int32_t c = 0; c < model->k; c++)
    candidates[c] = (ck_ranked){farthest[c].distance, farthest[c].query};
  ck_rank(candidates, model->k);
  int32_t used = 0;
  for (; used < *count && candidates[used].score != 0; used++)
    rows[used] = candidates[used].index;
  // Without a candidate, every row equals its centre, so there are as many distinct rows as
  // clusters that have rows.
  if (used == 0)
    return ck_fail_few_rows(model->data->backend->error, model->k - *count);
  *count = used;
  return ck_gather_rows(model->shards, rows, used, to);
}

// The draws do not depend on the fit's seed, since a fit from given centres has none.
static ck_status take_drawn(const ck_model *model, int32_t attempt, int32_t count, double *to) {
  CK_TRY(ck_model_distances(model));
  ck_random random = ck_random_stream(0, attempt);
  return ck_draw_centres(model, &random, count, to);
}

static ck_view rows_view(double *cells, int32_t rows, int32_t columns) {
  return (ck_view){.data = cells,
                   .type = CK_DTYPE_DOUBLE,
                   .rank = 2,
                   .dim = {columns, rows},
                   .stride = {1, columns}};
}

// If there are fewer farthest rows than empty clusters, the last of those stay empty until the next
// call.
static ck_status relocate(ck_scope *scope, const ck_model *model, int32_t attempt,
                          int32_t *listed) {
  const int32_t k = model->k;
  const int32_t columns = model->data->matrix.columns;
  int32_t count = 0;
  for (int32_t c = 0; c < k; c++)
    if (ck_is_empty(model->host_weights, model->sums.weight, c))
      model->relocated[count++] = c;
  double *added = CK_ALLOC(scope, double, (int64_t)count *columns);
  int64_t *offsets = CK_ALLOC_HOST(scope, int64_t, count);
  CK_TRY(ck_scope_check(scope));
  const bool draws = attempt >= CK_FARTHEST_ATTEMPTS;
  CK_TRY(draws ? take_drawn(model, attempt, count, added)
               : take_farthest(scope, model, &count, added));
  *listed = draws ? 0 : count;
  for (int32_t i = 0; i < count; i++)
    offsets[i] = (int64_t)model->relocated[i] * columns;
  const ck_view from = rows_view(added, count, columns);
  const ck_view whole = rows_view(model->centres, k, columns);
  const ck_selection to = {rows_view(model->centres, count, columns), {NULL, offsets}, &whole};
  return ck_array_scatter(scope, &from, &to);
}

ck_status ck_relocate_empty_clusters(const ck_model *model, int32_t attempt, int32_t *listed) {
  ck_scope scope = ck_scope_open(model->data->backend);
  *listed = 0;
  return ck_scope_close(&scope, relocate(&scope, model, attempt, listed));
}
