// Finds the k nearest for each block of queries, and copies them to the caller. One resident shard
// writes them in their final form. Otherwise the shards' lists are merged on the host.
#include "core/neighbours/nearest.h"

#include "core/array/array.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/span.h"
#include "core/data/view.h"
#include "core/distributed/shard_set.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/local/search.h"
#include "core/math/dtype.h"
#include "core/math/knn_args.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"
#include "core/neighbours/params.h"
#include "core/neighbours/queries.h"

#include <string.h>

enum {
  CELLS_PER_POLL = 1 << 24,
  SHORT_LISTS = 1 << 12 // cells, up to which one download brings both the index and the distances
};

// Queries x k, by column. `distances` may be NULL.
typedef struct {
  int32_t *index;
  double *distances;
} lists;

// Copies a block's lists to their rows of the host's, whose columns are `stride` apart.
static ck_status download(const ck_dataset *data, lists from, ck_span rows, int64_t k, lists to,
                          int64_t stride) {
  const int64_t cells = rows.count * k;
  const int64_t run = rows.count == stride ? cells : rows.count;
  for (int64_t done = 0, count = 0; done < cells; done += count) {
    const int64_t at = done / run * stride + rows.first + done % run;
    count = ck_min(CELLS_PER_POLL, run - done % run);
    CK_TRY(ck_poll(data));
    CK_TRY(ck_download(data, to.index + at, from.index + done, CK_BYTES(to.index, count)));
    if (to.distances != NULL)
      CK_TRY(ck_download(data, to.distances + at, from.distances + done,
                         CK_BYTES(to.distances, count)));
  }
  return CK_OK;
}

// The same for all queries at once, if their index follows their distances in memory.
static ck_status download_short(ck_scope *scope, const ck_dataset *data, lists from, int64_t cells,
                                lists to) {
  double *both = CK_ALLOC_HOST(scope, double, 2 * cells);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_download(data, both, from.distances,
                     CK_BYTES(to.distances, cells) + CK_BYTES(to.index, cells)));
  memcpy(to.distances, both, (size_t)CK_BYTES(to.distances, cells));
  memcpy(to.index, both + cells, (size_t)CK_BYTES(to.index, cells));
  return CK_OK;
}

static ck_status copy_to_array(ck_scope *scope, void *cells, ck_dtype type, ck_span rows,
                               const ck_view *out) {
  const ck_view from = ck_view_matrix(cells, type, rows.count, out->dim[1], false);
  const ck_view to = ck_view_slice(out, 0, rows.first, rows.count, 1);
  return ck_array_copy(scope, &from, &to);
}

static ck_status deliver(ck_scope *scope, const ck_search *search, ck_span rows, lists found,
                         const lists *host) {
  const ck_dataset *data = &search->index->shards.root;
  const ck_knn_params *params = search->params;
  const int64_t cells = rows.count * params->k;
  if (host->index == NULL) {
    CK_TRY(copy_to_array(scope, found.index, CK_DTYPE_INTEGER, rows, params->index_out));
    return found.distances == NULL ? CK_OK
                                   : copy_to_array(scope, found.distances, CK_DTYPE_DOUBLE, rows,
                                                   params->distances_out);
  }
  if (found.distances != NULL && cells <= SHORT_LISTS && rows.count == search->source->rows)
    return download_short(scope, data, found, cells, *host);
  return download(data, found, rows, params->k, *host, search->source->rows);
}

// A back end on the host writes straight to the host's lists, if there are any.
static ck_status search_resident(ck_scope *scope, ck_search *search, const ck_query_block *block,
                                 const lists *host) {
  ck_shard_set *shards = &search->index->shards;
  const ck_knn_params *params = search->params;
  const int64_t cells = block->rows.count * params->k;
  const bool distances = params->distances != NULL || params->distances_out != NULL;
  const bool in_place = shards->root.ops->array.on_host && host->index != NULL;
  ck_knn_args args = {.k = params->k, .own_offset = block->own_offset};
  if (in_place) {
    args.index = host->index + block->rows.first;
    args.distances = distances ? host->distances + block->rows.first : NULL;
    args.stride = search->source->rows;
  } else {
    const int64_t doubles = distances ? cells : 0;
    double *both = CK_ALLOC(scope, double, doubles + ck_ceil_div(cells, 2));
    CK_TRY(ck_scope_check(scope));
    args.index = (int32_t *)(both + doubles);
    args.distances = distances ? both : NULL;
    args.stride = block->rows.count;
  }
  CK_TRY(ck_search_cover(&shards->single.cover, block->queries, args, NULL,
                         &search->profile->examined));
  CK_TRY(ck_end_search_phase(search, &search->profile->search));
  if (!in_place)
    CK_TRY(deliver(scope, search, block->rows, (lists){args.index, args.distances}, host));
  return ck_end_search_phase(search, &search->profile->download);
}

static ck_status search_shards(ck_search *search, const ck_query_block *block, const lists *host) {
  const ck_shard_set *shards = &search->index->shards;
  const int64_t count = block->rows.count;
  const int64_t k = search->params->k;
  CK_TRY(ck_broadcast_queries(search, block, (ck_span){0, count, NULL}, 0, count * k));
  CK_TRY(ck_end_search_phase(search, &search->profile->search));
  const ck_knn_args result = {
      .dot = shards->root.metric == CK_METRIC_DOT,
      .index = host->index + block->rows.first,
      .distances = host->distances == NULL ? NULL : host->distances + block->rows.first,
      .stride = search->source->rows,
      .shift = shards->root.shift};
  const int32_t threads =
      ck_threads_for(shards->root.backend->threads, 8.0 * (double)(count * k * shards->count));
  CK_PARALLEL_FOR(threads)
  for (int64_t query = 0; query < count; query++) {
    ck_pair *list = shards->tasks->knn.reply->pairs + query * k;
    for (int32_t i = 1; i < shards->count; i++)
      ck_merge_later_topk(list, k, shards->tasks[i].knn.reply->pairs + query * k, k,
                          (int32_t)shards->starts[i]);
    for (int64_t rank = 0; rank < k; rank++)
      ck_write_neighbour(&result, query, rank, list[rank]);
  }
  return ck_end_search_phase(search, &search->profile->download);
}

static ck_status search_block(ck_scope *scope, ck_search *search, const ck_query_block *block,
                              void *host, bool *stop) {
  *stop = false;
  return search->index->shards.shares_root ? search_resident(scope, search, block, host)
                                           : search_shards(search, block, host);
}

static ck_status chords_to_angles(const ck_dataset *root, double *distances, int64_t cells) {
  for (int64_t first = 0; first < cells; first += CELLS_PER_POLL) {
    const int64_t end = ck_min(first + CELLS_PER_POLL, cells);
    const int32_t threads = ck_threads_for(root->backend->threads, 20 * (double)(end - first));
    CK_TRY(ck_poll(root));
    CK_PARALLEL_FOR(threads)
    for (int64_t i = first; i < end; i++)
      distances[i] = ck_angle(distances[i]);
  }
  return CK_OK;
}

// The caller's arrays are filled from the host if lists are merged there, or if they take angles,
// since a GPU's arcsine may round differently.
static ck_status search_all(ck_scope *scope, ck_search *search) {
  const ck_shard_set *shards = &search->index->shards;
  const ck_knn_params *params = search->params;
  const int64_t cells = search->source->rows * params->k;
  const bool angles = shards->root.metric == CK_METRIC_COSINE &&
                      (params->distances != NULL || params->distances_out != NULL);
  const bool uploads = params->index_out != NULL && (angles || !shards->shares_root);
  lists host = {params->index, params->distances};
  if (uploads) {
    host.index = CK_ALLOC_HOST(scope, int32_t, cells);
    host.distances = params->distances_out == NULL ? NULL : CK_ALLOC_HOST(scope, double, cells);
    CK_TRY(ck_scope_check(scope));
  }
  CK_TRY(ck_for_each_query_block(search, search_block, &host));
  if (search->needs_rescaling || !(angles || uploads))
    return CK_OK;
  if (angles)
    CK_TRY(chords_to_angles(&shards->root, host.distances, cells));
  if (uploads)
    CK_TRY(ck_array_upload(scope, host.index, CK_DTYPE_INTEGER, params->index_out));
  if (uploads && params->distances_out != NULL)
    CK_TRY(ck_array_upload(scope, host.distances, CK_DTYPE_DOUBLE, params->distances_out));
  return ck_end_search_phase(search, &search->profile->download);
}

ck_status ck_search_nearest(ck_search *search) {
  ck_scope scope = ck_scope_open(search->index->shards.reader);
  return ck_scope_close(&scope, search_all(&scope, search));
}
