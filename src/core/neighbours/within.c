// Collects the pairs within a slightly larger radius, in no order. The host then keeps those whose
// reported distance is within the radius itself, and sorts them.
#include "core/neighbours/within.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/span.h"
#include "core/distributed/shard_set.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/local/pair_store.h"
#include "core/local/search.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "core/neighbours/params.h"
#include "core/neighbours/queries.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
  UNCHECKED_PAIRS = 1 << 22, // too few to ask the system for its free memory
  REPLY_PAIRS = 1 << 23,     // in the replies of all shards together
  PAIRS_PER_QUERY = 32,      // that the first step among shards allows for
  PAIRS_PER_POLL = 1 << 21
};

// No pair within the radius has a greater reference distance. The margins cover the rounding of a
// reported distance.
static double cutoff_for(const ck_dataset *root, double radius) {
  const double above = nextafter(radius, INFINITY);
  if (root->metric == CK_METRIC_DOT)
    return ck_scale(ck_scale(above + DBL_MIN, root->shift), root->shift) + DBL_MIN;
  if (root->metric == CK_METRIC_COSINE && above > 3.14159)
    return INFINITY;
  const double distance =
      root->metric == CK_METRIC_COSINE ? 2 * sin(above / 2) : ck_scale(above, root->shift);
  return distance * distance * (1 + 0x1p-40) + DBL_MIN;
}

static ck_status store_replies(const ck_shard_set *shards, int64_t first, int64_t queries,
                               ck_pair_store *store) {
  for (int32_t i = 0; i < shards->count; i++) {
    const ck_knn_reply *reply = shards->tasks[i].knn.reply;
    ck_pair *pairs = NULL;
    store->offsets = (ck_pair_offsets){(int32_t)first, (int32_t)shards->starts[i]};
    CK_TRY(ck_pair_store_add(store, reply->count, i == 0 ? queries : 0, &pairs,
                             shards->reader->error));
    if (pairs != NULL)
      memcpy(pairs, reply->pairs, (size_t)CK_BYTES(pairs, reply->count));
  }
  return CK_OK;
}

// A reply is never too short for one query.
static ck_status search_shards(ck_search *search, const ck_query_block *block, double cutoff,
                               ck_pair_store *store) {
  const ck_shard_set *shards = &search->index->shards;
  int64_t longest = 0;
  for (int32_t i = 0; i < shards->count; i++)
    longest = ck_max(longest, shards->starts[i + 1] - shards->starts[i]);
  const int64_t capacity =
      ck_clamp(REPLY_PAIRS / shards->count, longest, longest * block->rows.count);
  int64_t step = REPLY_PAIRS / PAIRS_PER_QUERY;
  for (int64_t done = 0; done < block->rows.count && !ck_pair_store_is_full(store);) {
    const ck_span span = {done, ck_min(step, block->rows.count - done), NULL};
    CK_TRY(ck_broadcast_queries(search, block, span, cutoff, capacity));
    int64_t most = 0;
    for (int32_t i = 0; i < shards->count; i++)
      most = ck_max(most, shards->tasks[i].knn.reply->count);
    step = ck_next_radius_step(span.count, most, capacity);
    if (most > capacity)
      continue;
    CK_TRY(store_replies(shards, block->rows.first + done, span.count, store));
    done += span.count;
  }
  return CK_OK;
}

static ck_status search_block(ck_scope *scope, ck_search *search, const ck_query_block *block,
                              void *context, bool *stop) {
  ck_shard_set *shards = &search->index->shards;
  ck_pair_store *store = context;
  const ck_knn_args args = {.cutoff = cutoff_for(&shards->root, search->params->radius),
                            .own_offset = block->own_offset};
  (void)scope;
  store->offsets = (ck_pair_offsets){(int32_t)block->rows.first, 0};
  CK_TRY(shards->shares_root ? ck_search_cover(&shards->single.cover, block->queries, args, store,
                                               &search->profile->examined)
                             : search_shards(search, block, args.cutoff, store));
  *stop = ck_pair_store_is_full(store);
  return ck_end_search_phase(search, &search->profile->search);
}

ck_status ck_fail_many_pairs(ck_error *error, double pairs) {
  (void)ck_fail(error, CK_ERROR_MEMORY, "About %.3g pairs are too many for the memory.", pairs);
  error->data_error = CK_DATA_MANY_PAIRS;
  error->count = (int64_t)pairs;
  return CK_ERROR_MEMORY;
}

static ck_status refuse(const ck_search *search, const ck_pair_store *store) {
  const double share = (double)store->queries / (double)search->source->rows;
  return ck_fail_many_pairs(search->index->host->error, (double)store->count / share);
}

static int32_t threads_for(const ck_search *search, int64_t pairs) {
  return ck_threads_for(search->index->host->threads, 30 * (double)pairs);
}

// Gives pairs their final numbers and distances. A pair beyond the radius gets the query -1.
static void finish_pairs(const ck_search *search, ck_pair_offsets offsets, ck_pair *pair,
                         const ck_pair *end) {
  for (; pair < end; pair++) {
    pair->distance = ck_reported_distance(&search->index->shards.root, pair->distance);
    pair->id += offsets.id;
    pair->query = pair->distance > search->params->radius ? -1 : pair->query + offsets.query;
  }
}

// Adds the number of each query's pairs to its element of `next`. Unless `out` is NULL, it writes
// them from that place on. Consecutive pairs of one query take one atomic addition.
static void place_pairs(const ck_pair *pair, const ck_pair *end, int64_t *next,
                        const ck_pair_vectors *out) {
  while (pair < end) {
    const ck_pair *first = pair;
    while (pair < end && pair->query == first->query)
      pair++;
    if (first->query < 0)
      continue;
    int64_t at = 0;
    CK_OMP(atomic capture)
    at = next[first->query] += pair - first;
    for (at -= pair - first; out != NULL && first < pair; first++, at++) {
      out->index[at] = first->id + 1;
      out->distances[at] = first->distance;
    }
  }
}

// Without `out`, it finishes and counts all pairs. With it, it writes them.
static ck_status place_all(const ck_search *search, const ck_pair_store *store, int64_t *next,
                           const ck_pair_vectors *out) {
  for (ck_pair_chunk *chunk = store->last; chunk != NULL; chunk = chunk->previous) {
    const int32_t threads = threads_for(search, chunk->count);
    CK_TRY(ck_poll(&search->index->shards.root));
    CK_PARALLEL_FOR(threads)
    for (int32_t t = 0; t < threads; t++) {
      ck_pair *first = chunk->pairs + chunk->count * t / threads;
      const ck_pair *end = chunk->pairs + chunk->count * (t + 1) / threads;
      if (out == NULL)
        finish_pairs(search, chunk->offsets, first, end);
      place_pairs(first, end, next, out);
    }
  }
  return CK_OK;
}

// A Shell sort, which works on the two vectors in place, and is an insertion sort for short lists.
static void sort_pairs(int32_t *index, double *distances, int64_t count) {
  int64_t gap = 1;
  while (gap < count / 9)
    gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3)
    for (int64_t i = gap; i < count; i++) {
      const ck_pair pair = {0, index[i], distances[i]};
      int64_t at = i;
      for (; at >= gap && ck_precedes(pair, (ck_pair){0, index[at - gap], distances[at - gap]});
           at -= gap) {
        index[at] = index[at - gap];
        distances[at] = distances[at - gap];
      }
      index[at] = pair.id;
      distances[at] = pair.distance;
    }
}

// Query q has the pairs from starts[q] to before starts[q + 1].
static ck_status sort_each_query(const ck_search *search, const int64_t *starts,
                                 ck_pair_vectors out) {
  const int64_t queries = search->source->rows;
  for (int64_t first = 0, end = 0; first < queries; first = end) {
    while (end < queries && starts[end] - starts[first] < PAIRS_PER_POLL)
      end++;
    const int32_t threads = threads_for(search, starts[end] - starts[first]);
    CK_TRY(ck_poll(&search->index->shards.root));
    CK_PARALLEL_FOR(threads)
    for (int64_t query = first; query < end; query++) {
      const int64_t at = starts[query];
      sort_pairs(out.index + at, out.distances + at, starts[query + 1] - at);
      for (int64_t i = at; i < starts[query + 1]; i++)
        out.query[i] = (int32_t)query + 1;
    }
  }
  return CK_OK;
}

// A counting sort by query. Placing the pairs moves each query's start to the next one's.
static ck_status write_result(ck_search *search, ck_pair_store *store) {
  const ck_knn_params *params = search->params;
  const ck_dataset *root = &search->index->shards.root;
  const int64_t queries = search->source->rows;
  int64_t *starts = ck_arena_zeros(&store->memory, queries + 2, sizeof *starts);
  CK_TRY(ck_arena_check(&store->memory, root->backend->error));
  CK_TRY(place_all(search, store, starts + 2, NULL));
  for (int64_t query = 0; query < queries; query++)
    starts[query + 2] += starts[query + 1];
  ck_pair_vectors out;
  CK_TRY(params->allocate(params->context, starts[queries + 1], &out, root->backend->error));
  CK_TRY(place_all(search, store, starts + 1, &out));
  CK_TRY(sort_each_query(search, starts, out));
  return ck_end_search_phase(search, &search->profile->download);
}

ck_status ck_search_within(ck_search *search) {
  ck_pair_store store = {.capacity = UNCHECKED_PAIRS, .host = search->index->host};
  ck_status status = ck_for_each_query_block(search, search_block, &store);
  if (status == CK_OK && !search->needs_rescaling)
    status = ck_pair_store_is_full(&store) ? refuse(search, &store) : write_result(search, &store);
  ck_arena_release(&store.memory);
  return status;
}
