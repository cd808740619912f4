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

// Draws by weight among the rows that equal no centre yet, in rounds. If one round draws two equal
// rows, one of their clusters is empty, and the first pass relocates it.
static ck_status init_random(ck_scope *scope, const ck_model *model, ck_random *random) {
  const ck_dataset *data = model->data;
  const int64_t most = 2 * (int64_t)model->k;
  ck_shard_set *shards = model->shards;
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, most);
  uint8_t *drawn = ck_arena_zeros(&scope->host, ck_ceil_div(data->matrix.rows, 8), 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_init_first_centre(model, random));
  for (int32_t placed = 1; placed < model->k;) {
    double total = 0;
    CK_TRY(ck_sample_weighted(shards, CK_SAMPLE_IF_DISTANT, random, most, rows, &total));
    if (total == 0)
      return ck_fail_few_distinct(shards->reader, shards->input);
    int32_t added = 0;
    for (int64_t i = 0; i < most && placed + added < model->k; i++) {
      const int32_t row = rows[i];
      const uint8_t bit = (uint8_t)(1U << (row % 8));
      if ((drawn[row / 8] & bit) == 0)
        rows[added++] = row;
      drawn[row / 8] |= bit;
    }
    double *centres = model->centres + (int64_t)placed * data->matrix.columns;
    CK_TRY(ck_gather_rows(shards, rows, added, centres));
    placed += added;
    if (placed < model->k)
      CK_TRY(ck_min_distances(shards, centres, added));
  }
  return CK_OK;
}

ck_status ck_init_random(const ck_model *model, ck_random *random) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, init_random(&scope, model, random));
}
