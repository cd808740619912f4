// A shard's part in a search.
#ifndef CK_CORE_SHARD_KNN_H
#define CK_CORE_SHARD_KNN_H

#include "core/base/status.h"
#include "core/local/ball_cover.h"
#include "core/shard/shard.h"
#include "core/shard/window.h"

// Builds a resident shard's ball cover, unless it has one already.
ck_status ck_build_shard_cover(ck_shard *shard, ck_given_clusters given);

// The most queries that the shard should hold at once, in a search for k neighbours.
int64_t ck_shard_block_queries(const ck_shard *shard, int32_t k);

// shard/task.h says what the task does.
ck_status ck_execute_knn(ck_task_context *context);

#endif
