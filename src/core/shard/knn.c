// Searches a shard's samples for given queries. A resident shard keeps its ball cover from task to
// task. A streamed one builds a cover for each window, and merges the windows' results.
#include "core/shard/knn.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/ball_cover.h"
#include "core/local/dataset.h"
#include "core/local/pair_store.h"
#include "core/local/search.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "core/shard/memory_plan.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

ck_status ck_build_shard_cover(ck_shard *shard, ck_given_clusters given) {
  if (shard->cover.data != NULL)
    return CK_OK;
  CK_TRY(ck_ball_cover_build(&shard->cover, &shard->data, shard->workload.queries, given));
  return ck_ball_cover_prepare(&shard->cover, shard->workload.neighbours);
}

int64_t ck_shard_block_queries(const ck_shard *shard, int32_t k) {
  if (shard->streams)
    return shard->window_rows;
  return ck_block_queries(shard->data.backend, &shard->workload, &shard->data.matrix, k,
                          shard->spare_bytes);
}

// Finds the nearest in one window, and merges them into the queries' `lists`.
static ck_status merge_nearest(ck_scope *scope, const ck_task_context *context,
                               ck_ball_cover *cover, ck_queries queries, ck_knn_args args,
                               ck_pair *lists) {
  const ck_knn_task *task = &context->task->knn;
  const int64_t count = queries.matrix.rows;
  const int64_t k = args.k = (int32_t)ck_min(task->k, context->span.count);
  const bool fills = context->done == 0 && k == task->k;
  args.lists = CK_ALLOC(scope, ck_pair, count * k);
  ck_pair *found = fills ? lists : CK_ALLOC_HOST(scope, ck_pair, count * k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_search_cover(cover, queries, args, NULL, &task->reply->examined));
  CK_TRY(ck_download(context->data, found, args.lists, CK_BYTES(found, count * k)));
  if (fills)
    return CK_OK;
  const int32_t threads = ck_threads_for(scope->backend->threads, 8.0 * (double)(count * task->k));
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < count; i++) {
    ck_pair *list = lists + i * task->k;
    for (int64_t rank = 0; context->done == 0 && rank < task->k; rank++)
      list[rank] = ck_no_pair();
    ck_merge_later_topk(list, task->k, found + i * k, k, (int32_t)context->done);
  }
  return CK_OK;
}

// Finds the pairs in one window, and appends them to the reply if they fit.
static ck_status append_within(ck_pair_store *store, const ck_knn_task *task, ck_ball_cover *cover,
                               ck_queries queries, ck_knn_args args) {
  ck_knn_reply *reply = task->reply;
  store->capacity = task->capacity - reply->count;
  CK_TRY(ck_search_cover(cover, queries, args, store, &reply->examined));
  ck_pair *to = reply->pairs + reply->count;
  reply->count += store->count;
  for (const ck_pair_chunk *chunk = store->last; chunk != NULL; chunk = chunk->previous)
    for (const ck_pair *pair = chunk->pairs; pair < chunk->pairs + chunk->count; pair++)
      *to++ = (ck_pair){pair->query + chunk->offsets.query, pair->id + chunk->offsets.id,
                        pair->distance};
  return CK_OK;
}

static ck_status search_block(ck_scope *scope, const ck_task_context *context, ck_ball_cover *cover,
                              ck_span block) {
  const ck_knn_task *task = &context->task->knn;
  ck_matrix all = ck_doubles(task->values, task->count, context->task->columns);
  if (task->compressed) {
    all.starts = (int64_t *)task->starts;
    all.indices = (int32_t *)task->indices;
  }
  ck_queries queries = {.scale = task->scale};
  CK_TRY(ck_upload_queries(scope, context->data, all, block, &queries.matrix));
  const ck_knn_args args = {.cutoff = task->cutoff,
                            .own_offset = task->own_offset + block.first - context->done};
  if (task->k > 0)
    return merge_nearest(scope, context, cover, queries, args,
                         task->reply->pairs + block.first * task->k);
  ck_pair_store store = {.offsets = {(int32_t)block.first, (int32_t)context->done}};
  const ck_status status = append_within(&store, task, cover, queries, args);
  ck_arena_release(&store.memory);
  return status;
}

static ck_status search_blocks(const ck_task_context *context, ck_ball_cover *cover) {
  const ck_knn_task *task = &context->task->knn;
  const int64_t step = ck_shard_block_queries(context->shard, task->k);
  ck_scope scope = ck_scope_open(context->data->backend);
  for (int64_t first = 0; first < task->count && task->reply->count <= task->capacity;
       first += step) {
    const ck_span block = {first, ck_min(step, task->count - first), NULL};
    CK_TRY(ck_scope_close(&scope, search_block(&scope, context, cover, block)));
  }
  return CK_OK;
}

static ck_status search_window(ck_scope *scope, const ck_task_context *context) {
  const ck_knn_task *task = &context->task->knn;
  ck_shard *shard = context->shard;
  (void)scope;
  if (!shard->streams) {
    CK_TRY(ck_build_shard_cover(shard, (ck_given_clusters){0}));
    return search_blocks(context, &shard->cover);
  }
  if (task->reply->count > task->capacity)
    return CK_OK;
  ck_ball_cover cover;
  CK_TRY(ck_ball_cover_build(&cover, context->data, task->count, (ck_given_clusters){0}));
  return ck_ball_cover_close(&cover, search_blocks(context, &cover));
}

ck_status ck_execute_knn(ck_task_context *context) {
  const ck_knn_task *task = &context->task->knn;
  *task->reply = (ck_knn_reply){.count = (int64_t)task->count * task->k};
  if (context->shard->streams && task->count == 0)
    return CK_OK;
  return ck_for_each_window(context, CK_READS_ROWS, search_window);
}
