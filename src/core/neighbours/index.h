// An index: the samples, loaded into shards that keep their ball covers from search to search.
#ifndef CK_CORE_NEIGHBOURS_INDEX_H
#define CK_CORE_NEIGHBOURS_INDEX_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/frame.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/local/ball_cover.h"

typedef struct {
  ck_shard_set shards;
  ck_backend *host; // the root's, unless that is on a GPU
} ck_index;

// Loads the samples, which have no weights, for so many `queries` in all, with k neighbours each or
// a radius if k is 0. Those two affect only speed and memory. The resources, the input and `error`
// must last as long as the index, which must not be moved, and must be closed even if this fails.
ck_status ck_index_open(ck_index *index, const ck_resources *resources, const ck_input *input,
                        int64_t queries, int32_t k, ck_targets targets, ck_error *error);

// Has the resident shards build their ball covers, unless they have them already. Only a single
// shard uses given clusters.
ck_status ck_index_build(ck_index *index, ck_given_clusters given);

// Between these two the thread may do other work, and must not use or close the index.
void ck_index_suspend(ck_index *index);
ck_status ck_index_resume(ck_index *index);

// Frees everything and returns `status`. If that is CK_OK it fills `placement`, which may be NULL.
ck_status ck_index_close(ck_index *index, ck_placement_stats *placement, ck_status status);

#endif
