// Loads a search's queries block by block, and hands a block to the shards.
#ifndef CK_CORE_NEIGHBOURS_QUERIES_H
#define CK_CORE_NEIGHBOURS_QUERIES_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/local/search.h"
#include "core/math/float_bits.h"
#include "core/neighbours/index.h"
#include "core/neighbours/params.h"

// One search while it runs.
typedef struct {
  ck_index *index;
  const ck_knn_params *params;
  ck_knn_profile *profile; // whose `examined` counts pairs until the search ends
  const ck_source *source; // of the queries, which may be the samples' own
  ck_range range;          // of the queries so far, before scaling
  // Set if those need the samples to be scaled by another power of two. The search then stops.
  bool needs_rescaling;
  double mark; // when the current phase began
} ck_search;

// Some consecutive queries. They are in the root's back end, which is the shard's own or the host.
typedef struct {
  ck_span rows;
  ck_queries queries;
  int64_t own_offset; // as in ck_knn_args, for the samples of the whole job
} ck_query_block;

// `scope` is in the root's back end, and lasts for the block. Setting *stop ends the search.
typedef ck_status (*ck_query_block_fn)(ck_scope *scope, ck_search *search,
                                       const ck_query_block *block, void *context, bool *stop);

// Calls `function` for each block, once the index is built. It checks all queries before that.
ck_status ck_for_each_query_block(ck_search *search, ck_query_block_fn function, void *context);

// Has every shard search for a span of a block, with a reply of `capacity` pairs, unless the shard
// shares the root. `cutoff` is as in ck_knn_args.
ck_status ck_broadcast_queries(ck_search *search, const ck_query_block *block, ck_span span,
                               double cutoff, int64_t capacity);

// Adds the time since the latest call to a phase of the profile.
ck_status ck_end_search_phase(ck_search *search, double *phase);

#endif
