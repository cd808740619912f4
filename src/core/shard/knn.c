// Neighbours among more samples than one back end holds. Blocks of queries go to every shard, which
// searches window by window. Lists merge in the order of (reference distance, index).
#include "core/shard/knn.h"

// The most in one block of queries.
enum { BLOCK_CELLS = 1 << 25, BLOCK_PAIRS = 1 << 23 };

// Merges `count` pairs into a full list of k, whose last ones drop out.
static void merge_list(ck_pair *list, int64_t k, const ck_pair *more, int64_t count) {
  int64_t kept = 0;
  int64_t added = 0;
  while (kept + added < k)
    *(added < count && ck_precedes(more[added], list[kept]) ? &added : &kept) += 1;
  while (added > 0) {
    const bool old = kept > 0 && ck_precedes(more[added - 1], list[kept - 1]);
    const int64_t at = kept + added - 1;
    list[at] = old ? list[--kept] : more[--added];
  }
}

// `stack` has a window's samples, and then the queries from `first` on.
static ck_status search_stack(ck_scope *scope, const ck_task_context *context,
                              const ck_dataset *stack, int64_t samples, int64_t first) {
  const int64_t k = context->shard->workload.neighbours;
  const int64_t queries = stack->matrix.rows - samples;
  const int32_t columns = stack->matrix.columns;
  const ck_knn_params request = {.samples = samples, .k = (int32_t)ck_min(k, samples)};
  const int64_t cells = queries * request.k;
  int32_t *index = CK_ALLOC_HOST(scope, int32_t, cells);
  double *distances = CK_ALLOC_HOST(scope, double, cells);
  ck_pair *found = CK_ALLOC_HOST(scope, ck_pair, request.k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(stack, stack->matrix.values + samples * columns,
                   context->centres + first * columns,
                   CK_BYTES(context->centres, queries * columns)));
  CK_TRY(ck_prepare(stack));
  ck_knn_args knn = {.squared = true};
  ck_knn_profile profile = {0};
  CK_TRY(ck_run_quest(scope, stack, &request, &knn, &profile));
  CK_TRY(ck_download(stack, index, knn.index, CK_BYTES(index, cells)));
  CK_TRY(ck_download(stack, distances, knn.distances, CK_BYTES(distances, cells)));
  ck_knn_reply *reply = context->task->out;
  reply->examined += profile.examined * (double)queries * (double)samples;
  for (int64_t i = 0; i < queries; i++) {
    for (int64_t rank = 0, at = i; rank < request.k; rank++, at += queries)
      found[rank] = (ck_pair){0, index[at] - 1 + (int32_t)context->done, distances[at]};
    merge_list(reply->lists + (first + i) * k, k, found, request.k);
  }
  return CK_OK;
}

static ck_status search_window(ck_scope *scope, const ck_task_context *context) {
  const int64_t samples =
      ck_min(context->span.count, context->task->header.samples - context->done);
  const int64_t queries = context->task->header.k;
  const int64_t step = ck_min(queries, context->shard->window_rows);
  if (samples <= 0)
    return CK_OK;
  ck_dataset stack = *context->data;
  const int64_t rows = samples + step;
  const int64_t cells = rows * stack.matrix.columns;
  stack.matrix = ck_doubles(CK_ALLOC(scope, double, cells), rows, stack.matrix.columns);
  stack.nearest = CK_ALLOC(scope, int32_t, rows);
  stack.distances = CK_ALLOC(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(stack.ops->gather(stack.backend, context->data->matrix, (ck_span){0, samples, NULL},
                           stack.matrix.values));
  for (int64_t first = 0; first < queries; first += step) {
    stack.matrix.rows = samples + ck_min(step, queries - first);
    ck_scope inner = ck_scope_open(stack.backend);
    CK_TRY(ck_scope_close(&inner, search_stack(&inner, context, &stack, samples, first)));
  }
  return CK_OK;
}

ck_status ck_execute_knn(ck_task_context *context) {
  ck_knn_reply *reply = context->task->out;
  reply->examined = 0;
  for (int64_t i = 0; i < (int64_t)context->task->header.k * context->shard->workload.neighbours;
       i++)
    reply->lists[i] = ck_no_pair();
  return ck_for_each_window(context, CK_ROWS, search_window);
}

// Returns the lists of all shards as one, with rows counted over all.
static const ck_pair *merge_replies(const ck_shard_set *shards, int64_t queries, int64_t k,
                                    double *examined) {
  ck_pair *all = ((ck_knn_reply *)shards->tasks->out)->lists;
  for (int32_t i = 0; i < shards->count; i++) {
    ck_knn_reply *reply = shards->tasks[i].out;
    *examined += reply->examined;
    for (int64_t query = 0; i > 0 && query < queries; query++) {
      ck_pair *list = reply->lists + query * k;
      int64_t count = 0;
      for (; count < k && list[count].id != INT32_MAX; count++)
        list[count].id += (int32_t)shards->starts[i];
      merge_list(all + query * k, k, list, count);
    }
  }
  return all;
}

static ck_status search_blocks(ck_scope *scope, ck_shard_set *shards, const ck_knn_params *request,
                               double *examined) {
  const ck_dataset *root = &shards->root;
  const int32_t columns = root->matrix.columns;
  const int64_t first_query = root->matrix.rows > request->samples ? request->samples : 0;
  const int64_t queries = root->matrix.rows - first_query;
  const int64_t k = (int64_t)request->k + (first_query == 0);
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
    ck_task task = ck_task_of(shards, CK_TASK_KNN, CK_NO_MODEL, block, (int32_t)count);
    task.header.out_bytes = (int64_t)sizeof(ck_knn_reply) + count * k * (int64_t)sizeof(ck_pair);
    CK_TRY(ck_stage_task(shards, task));
    for (int32_t i = 0; i < shards->count; i++)
      shards->tasks[i].header.samples = request->samples - shards->starts[i];
    CK_TRY(ck_run_staged_tasks(shards));
    const ck_pair *lists = merge_replies(shards, count, k, examined);
    for (int64_t i = 0; i < count; i++) {
      const ck_pair *pair = lists + i * k;
      for (int64_t rank = 0, at = first + i; rank < request->k; rank++, pair++, at += queries) {
        pair += pair->id == rows[i];
        request->index[at] = pair->id + 1;
        if (request->distances != NULL)
          request->distances[at] = ck_reported_distance(root, pair->distance);
      }
    }
  }
  *examined /= (double)queries * (double)request->samples;
  return CK_OK;
}

ck_status ck_knn_sharded(ck_shard_set *shards, const ck_knn_params *request, double *examined) {
  ck_scope scope = ck_scope_open(shards->root.backend);
  return ck_scope_close(&scope, search_blocks(&scope, shards, request, examined));
}
