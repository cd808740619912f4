// Sends blocks of queries to every shard, and merges the lists that come back.
#include "core/neighbours/sharded.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/local/ball_cover.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

// The most cells of queries, and the most neighbours, in one block of queries.
enum { BLOCK_CELLS = 1 << 25, BLOCK_PAIRS = 1 << 23 };

// Merges all shards' lists into the first shard's, with samples numbered over the whole job.
static const ck_pair *merge_replies(const ck_shard_set *shards, int64_t queries, int64_t k,
                                    double *examined) {
  ck_pair *all = shards->tasks->knn.reply->lists;
  for (int32_t i = 0; i < shards->count; i++) {
    ck_knn_reply *reply = shards->tasks[i].knn.reply;
    *examined += reply->examined;
    for (int64_t query = 0; i > 0 && query < queries; query++) {
      ck_pair *list = reply->lists + query * k;
      int64_t count = 0;
      for (; count < k && list[count].id != INT32_MAX; count++)
        list[count].id += (int32_t)shards->starts[i];
      ck_merge_topk(all + query * k, k, list, count);
    }
  }
  return all;
}

static ck_status search_blocks(ck_scope *scope, ck_shard_set *shards, const ck_knn_params *params,
                               double *examined) {
  const ck_dataset *root = &shards->root;
  const int32_t columns = root->matrix.columns;
  const int64_t first_query = root->matrix.rows > params->samples ? params->samples : 0;
  const int64_t queries = root->matrix.rows - first_query;
  const int64_t k = (int64_t)params->k + (first_query == 0);
  const int64_t most = ck_min(ck_min(BLOCK_CELLS / columns, BLOCK_PAIRS / k), shards->window_rows);
  const int64_t step = ck_clamp(most, 1, queries);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, step);
  double *block = CK_ALLOC_HOST(scope, double, (step * columns));
  CK_TRY(ck_scope_check(scope));
  for (int64_t first = 0; first < queries; first += step) {
    const int64_t count = ck_min(step, queries - first);
    for (int64_t i = 0; i < count; i++)
      rows[i] = (int32_t)(first_query + first + i);
    CK_TRY(ck_gather_rows(shards, rows, count, block));
    const ck_task task = {.kind = CK_TASK_KNN,
                          .knn = {.queries = block, .count = (int32_t)count, .k = (int32_t)k}};
    CK_TRY(ck_stage_task(shards, task));
    for (int32_t i = 0; i < shards->count; i++)
      shards->tasks[i].knn.samples = params->samples - shards->starts[i];
    CK_TRY(ck_run_staged_tasks(shards));
    const ck_pair *lists = merge_replies(shards, count, k, examined);
    for (int64_t i = 0; i < count; i++) {
      const ck_pair *pair = lists + i * k;
      for (int64_t rank = 0, at = first + i; rank < params->k; rank++, pair++, at += queries) {
        pair += pair->id == rows[i];
        params->index[at] = pair->id + 1;
        if (params->distances != NULL)
          params->distances[at] = ck_reported_distance(root, pair->distance);
      }
    }
  }
  *examined /= (double)queries * (double)params->samples;
  return CK_OK;
}

ck_status ck_knn_sharded(ck_shard_set *shards, const ck_knn_params *params, double *examined) {
  ck_scope scope = ck_scope_open(shards->root.backend);
  return ck_scope_close(&scope, search_blocks(&scope, shards, params, examined));
}
