// Finds the rows that gain, or nearly gain, by Hartigan's rule, with the filter's range search.
//
// A cluster can take a row cheaply only if its centre is within a limit, and that limit is wider
// the lighter the cluster is. One limit for all would let a cluster of one row widen every row's
// search. So the clusters are searched in groups of similar weight, each with the limit of its
// lightest.
#include "core/shard/moves.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/topk.h"
#include "core/shard/memory_plan.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

#include <stdlib.h>
#include <string.h>

// The heaviest cluster of a group has at most this many times the weight of the lightest.
enum { GROUP_WEIGHT_RATIO = 16 };

typedef struct {
  const ck_find_moves_task *task;
  const ck_dataset *data;
  int32_t *clusters; // from the heaviest to the lightest
  double *centres;   // in that order, in the back end
  ck_pairs found;    // in the back end
  ck_pair *pairs;    // the host's copy

  // The block of rows that is being searched. Its arrays are on the host, and start at its first
  // row.
  ck_span block;
  const double *weights; // NULL for all 1
  int32_t *labels;
  double *savings; // of removing the row from its cluster
  double *limits;
  ck_move *best; // the lowest ratio so far, or task->max_ratio with `to` at -1
} move_search;

static double weight_of(const move_search *search, int64_t i) {
  return ck_scale(search->weights == NULL ? 1 : search->weights[i], search->task->weight_shift);
}

static void keep_best(const move_search *search, const int32_t *clusters, int64_t count) {
  for (const ck_pair *pair = search->pairs; pair < search->pairs + count; pair++) {
    const int64_t i = pair->query - search->block.first;
    const int32_t to = clusters[pair->id];
    if (to == search->labels[i])
      continue;
    const double cost =
        ck_addition_cost(pair->distance, weight_of(search, i), search->task->cluster_weights[to]);
    ck_keep_better_move(&search->best[i], to, cost / search->savings[i]);
  }
}

// Searches the block among the sorted clusters from `first` to before `end`.
static ck_status search_group(const move_search *search, int32_t first, int32_t end) {
  const ck_dataset *data = search->data;
  const ck_span block = search->block;
  const double *centres = search->centres + (int64_t)first * data->matrix.columns;
  const double lightest = search->task->cluster_weights[search->clusters[end - 1]];
  for (int64_t i = 0; i < block.count; i++)
    search->limits[i] =
        ck_move_limit(search->savings[i], search->task->max_ratio, weight_of(search, i), lightest);
  CK_TRY(ck_upload(data, data->distances + block.first, search->limits,
                   CK_BYTES(search->limits, block.count)));
  // If the pairs overflow the list, the block is searched in smaller parts. One row's always fit.
  for (ck_span part = block; part.count > 0;) {
    int64_t found = 0;
    CK_TRY(
        ck_range_search(data, part, centres, end - first, data->distances, search->found, &found));
    if (found > search->found.capacity) {
      part.count = ck_ceil_div(part.count, 2);
      continue;
    }
    if (found > 0)
      CK_TRY(ck_download(data, search->pairs, search->found.pairs, CK_BYTES(search->pairs, found)));
    keep_best(search, search->clusters + first, found);
    part.first += part.count;
    part.count = ck_min(part.count, block.first + block.count - part.first);
  }
  return CK_OK;
}

// Writes the block's moves to the start of search->best, and adds their number to *count.
static ck_status search_block(const ck_task_context *context, const move_search *search,
                              int64_t *count) {
  const ck_dataset *data = search->data;
  const ck_span block = search->block;
  const double *cluster_weights = search->task->cluster_weights;
  CK_TRY(ck_download(data, search->labels, context->labels + block.first,
                     CK_BYTES(search->labels, block.count)));
  CK_TRY(ck_download(data, search->savings, data->distances + block.first,
                     CK_BYTES(search->savings, block.count)));
  for (int64_t i = 0; i < block.count; i++) {
    const int32_t from = search->labels[i];
    search->savings[i] =
        ck_removal_saving(search->savings[i], weight_of(search, i), cluster_weights[from]);
    search->best[i] =
        (ck_move){search->task->max_ratio, (int32_t)(context->done + block.first + i), from, -1};
  }
  for (int32_t first = 0, end = 0; first < context->k; first = end) {
    const double least = cluster_weights[search->clusters[first]] / GROUP_WEIGHT_RATIO;
    while (end < context->k && cluster_weights[search->clusters[end]] >= least)
      end++;
    CK_TRY(search_group(search, first, end));
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < block.count; i++)
    if (search->best[i].to >= 0)
      search->best[kept++] = search->best[i];
  *count += kept;
  return CK_OK;
}

static ck_status sort_clusters(ck_scope *scope, const ck_task_context *context,
                               move_search *search) {
  const int32_t k = context->k;
  const ck_matrix centres = ck_doubles(context->centres, k, context->data->matrix.columns);
  ck_ranked *ranks = CK_ALLOC_HOST(scope, ck_ranked, k);
  search->clusters = CK_ALLOC_HOST(scope, int32_t, k);
  search->centres = CK_ALLOC(scope, double, (centres.rows * centres.columns));
  CK_TRY(ck_scope_check(scope));
  for (int32_t c = 0; c < k; c++)
    ranks[c] = (ck_ranked){search->task->cluster_weights[c], c};
  ck_rank(ranks, k);
  for (int32_t i = 0; i < k; i++)
    search->clusters[i] = ranks[i].index;
  return ck_gather(context->data, centres, search->clusters, k, search->centres);
}

// Adds a window's moves to those in the reply. They are collected, and sorted only when there are
// twice as many as the reply takes, or at the end.
static ck_status find_moves(ck_scope *scope, const ck_task_context *context) {
  const ck_find_moves_task *task = &context->task->find_moves;
  const ck_dataset *data = context->data;
  const double *weights = context->shard->weights;
  const int64_t rows = data->matrix.rows;
  const int64_t block_rows = ck_min(rows, CK_PAIR_BLOCK_ROWS);
  const int64_t capacity = ck_move_pairs(rows, context->k);
  ck_move *moves = CK_ALLOC_HOST(scope, ck_move, 2 * task->capacity + block_rows);
  move_search search = {.task = task, .data = data};
  search.labels = CK_ALLOC_HOST(scope, int32_t, block_rows);
  search.savings = CK_ALLOC_HOST(scope, double, block_rows);
  search.limits = CK_ALLOC_HOST(scope, double, block_rows);
  search.pairs = CK_ALLOC_HOST(scope, ck_pair, capacity);
  search.found =
      (ck_pairs){CK_ALLOC(scope, ck_pair, capacity), CK_ALLOC(scope, int64_t, 1), capacity};
  CK_TRY(sort_clusters(scope, context, &search));
  CK_TRY(ck_paired_distances(data, context->centres, context->labels, false));
  int64_t count = task->reply->count;
  memcpy(moves, task->reply->moves, (size_t)CK_BYTES(moves, count));
  for (int64_t first = 0; first < rows; first += block_rows) {
    search.block = (ck_span){first, ck_min(block_rows, rows - first), NULL};
    search.weights = weights == NULL ? NULL : weights + context->done + first;
    search.best = moves + count;
    CK_TRY(search_block(context, &search, &count));
    if (count > 2 * task->capacity || first + block_rows >= rows) {
      qsort(moves, (size_t)count, sizeof *moves, ck_compare_moves);
      count = ck_min(count, task->capacity);
    }
  }
  task->reply->count = count;
  memcpy(task->reply->moves, moves, (size_t)CK_BYTES(moves, count));
  return CK_OK;
}

ck_status ck_execute_find_moves(ck_task_context *context) {
  const ck_find_moves_task *task = &context->task->find_moves;
  task->reply->count = 0;
  ck_use_model(context, task->model);
  CK_TRY(ck_use_centres(context, task->centres));
  return ck_for_each_window(context, CK_READS_PREPARED | CK_READS_LABELS | CK_WRITES_DISTANCES,
                            find_moves);
}
