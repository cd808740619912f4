// Lists the options of a shard's rows, block by block.
#include "core/shard/priced_search.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/math/prices.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/shard/memory_plan.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

#include <string.h>

// A resident shard records its rows' gaps in the first search of a pass. A gap shrinks by no more
// than the prices change, so later searches can skip most rows.
static ck_status use_gaps(const ck_task_context *context, ck_priced_args *args) {
  const ck_priced_search_task *task = &context->task->priced_search;
  ck_shard *shard = context->shard;
  if (shard->streams || !task->all_rows)
    return CK_OK;
  args->gaps = context->data->distances;
  if (task->earlier_searches > 0 && shard->gap_prices != NULL) {
    args->skip_above = ck_price_change(shard->gap_prices, task->prices, context->k) + task->slack;
    return CK_OK;
  }
  if (shard->gap_prices == NULL)
    shard->gap_prices = CK_ALLOC_HOST(&shard->memory, double, shard->workload.k);
  CK_TRY(ck_scope_check(&shard->memory));
  memcpy(shard->gap_prices, task->prices, (size_t)CK_BYTES(task->prices, context->k));
  shard->host_distances_current = false;
  args->skip_above = -1;
  return CK_OK;
}

// The labels go to data->nearest, which no Yinyang bounds use in a fit with limits on sizes.
static ck_status search_window(ck_scope *scope, const ck_task_context *context) {
  const ck_priced_search_task *task = &context->task->priced_search;
  const ck_dataset *data = context->data;
  const int64_t rows = context->span.count;
  const int64_t capacity = ck_min(rows, CK_PAIR_BLOCK_ROWS) * CK_MAX_OPTIONS;
  ck_pairs_reply *reply = task->reply;
  double *prices = CK_ALLOC(scope, double, context->k);
  ck_priced_args args = {.prices = prices,
                         .slack = task->slack,
                         .labels = data->nearest,
                         .draw_among = task->earlier_searches > 0 ? context->k : 0,
                         .random = ck_random_stream(0, task->earlier_searches),
                         .first_draw = task->first_position + context->done};
  args.found =
      (ck_pairs){CK_ALLOC(scope, ck_pair, capacity), CK_ALLOC(scope, int64_t, 1), capacity};
  CK_TRY(ck_scope_check(scope));
  CK_TRY(use_gaps(context, &args));
  CK_TRY(ck_upload(data, prices, task->prices, CK_BYTES(prices, context->k)));
  CK_TRY(
      ck_upload(data, data->nearest, task->labels + context->done, CK_BYTES(task->labels, rows)));
  for (int64_t first = 0; first < rows; first += CK_PAIR_BLOCK_ROWS) {
    const ck_span block = {first, ck_min(CK_PAIR_BLOCK_ROWS, rows - first), context->span.list};
    ck_pair *pairs = reply->pairs + reply->count;
    int64_t found = 0;
    CK_TRY(ck_priced_search(data, block, context->centres, context->k, args, &found));
    if (found > 0)
      CK_TRY(ck_download(data, pairs, args.found.pairs, CK_BYTES(pairs, found)));
    for (int64_t i = 0; i < found; i++)
      pairs[i].query += (int32_t)context->done;
    reply->count += found;
  }
  return CK_OK;
}

ck_status ck_execute_priced_search(ck_task_context *context) {
  const ck_priced_search_task *task = &context->task->priced_search;
  task->reply->count = 0;
  context->list = task->all_rows ? NULL : &task->list;
  CK_TRY(ck_use_centres(context, task->centres));
  return ck_for_each_window(context, CK_READS_PREPARED, search_window);
}
