// The steps that all starts share, and the random start.
#include "core/kmeans/init.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/sample.h"
#include "core/distributed/shard_set.h"
#include "core/io/distinct.h"
#include "core/io/load.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/rng.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

ck_status ck_init_first_centre(const ck_model *model, ck_random *random) {
  ck_shard_set *shards = model->shards;
  double total = 0;
  int32_t row = 0;
  CK_TRY(ck_sample_weighted(shards, CK_SAMPLE_BY_WEIGHT, random, 1, &row, &total));
  CK_TRY(ck_gather_rows(shards, &row, 1, model->centres));
  return ck_set_distances(shards, CK_NO_MODEL, model->centres, 1);
}

// Draws in rounds, each of which compares the rows only with the centres that it adds.
static ck_status draw_centres(ck_scope *scope, const ck_model *model, ck_random *random,
                              int32_t count, double *centres) {
  const ck_dataset *data = model->data;
  const int64_t most = 2 * (int64_t)model->k;
  ck_shard_set *shards = model->shards;
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, most);
  uint8_t *drawn = ck_arena_zeros(&scope->host, ck_ceil_div(data->matrix.rows, 8), 1);
  CK_TRY(ck_scope_check(scope));
  for (int32_t placed = 0; placed < count;) {
    double total = 0;
    CK_TRY(ck_sample_weighted(shards, CK_SAMPLE_IF_DISTANT, random, most, rows, &total));
    if (total == 0)
      return ck_fail_few_distinct(shards->reader, shards->input);
    int32_t added = 0;
    for (int64_t i = 0; i < most && placed + added < count; i++) {
      const int32_t row = rows[i];
      const uint8_t bit = (uint8_t)(1U << (row % 8));
      if ((drawn[row / 8] & bit) == 0)
        rows[added++] = row;
      drawn[row / 8] |= bit;
    }
    if (added == 0) // a row that is already a centre cannot be distant
      return ck_fail_rows_changed(data->backend->error);
    double *next = centres + (int64_t)placed * data->matrix.columns;
    CK_TRY(ck_gather_rows(shards, rows, added, next));
    placed += added;
    if (placed < count)
      CK_TRY(ck_min_distances(shards, next, added));
  }
  return CK_OK;
}

ck_status ck_draw_centres(const ck_model *model, ck_random *random, int32_t count,
                          double *centres) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, draw_centres(&scope, model, random, count, centres));
}

// If two centres are equal, one of their clusters is empty, and the first pass relocates it.
ck_status ck_init_random(const ck_model *model, ck_random *random) {
  CK_TRY(ck_init_first_centre(model, random));
  return ck_draw_centres(model, random, model->k - 1, model->centres + model->data->matrix.columns);
}
