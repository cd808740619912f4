// Operations on all shards at once.
#ifndef CK_CORE_DISTRIBUTED_COLLECTIVES_H
#define CK_CORE_DISTRIBUTED_COLLECTIVES_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/math/cluster_sums.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

// A task with k centres, or with none if `centres` is NULL.
ck_task ck_task_of(const ck_shard_set *shards, ck_task_kind kind, int32_t model,
                   const double *centres, int32_t k);

// Gives all shards the same task, each with order.out_bytes of room for its reply. Asking is
// dealing and dispatching.
ck_status ck_stage_task(ck_shard_set *shards, ck_task task);

ck_status ck_broadcast_task(ck_shard_set *shards, ck_task task);

// Copies rows to consecutive ones at home.
ck_status ck_gather_rows(ck_shard_set *shards, const int32_t *rows, int64_t count, double *to);

ck_status ck_gather_distances(ck_shard_set *shards, const int32_t *rows, int64_t count,
                              double *distances);

ck_status ck_nearest_centres(ck_shard_set *shards, const int32_t *rows, int64_t count,
                             const double *centres, int32_t k, ck_pair *nearest);

// The pairs of a place in `rows` and a centre that is nearer than the row's distance, until the
// next question. A count above `capacity` says only that there are too many.
ck_status ck_range_search_rows(ck_shard_set *shards, const int32_t *rows, int64_t count,
                               const double *centres, int32_t k, int64_t capacity,
                               const ck_pair **pairs, int64_t *found);

// PARTIAL sets the stats, which are at home, to those of all rows.
ck_status ck_lloyd_step(ck_shard_set *shards, ck_task task, ck_cluster_sums sums);

// Adds rows to the stats of their nearest centres.
ck_status ck_add_batch(ck_shard_set *shards, const int32_t *rows, int64_t count,
                       const double *centres, ck_cluster_sums sums);

// Adds the replies to the latest question, as cells, to the first of them, and returns that.
int64_t *ck_reduce_replies(const ck_shard_set *shards);

// The labels, from 1, or the distances, to the host.
ck_status ck_fetch_labels(ck_shard_set *shards, int32_t model, int32_t *labels);

ck_status ck_fetch_distances(ck_shard_set *shards, double *distances);

#endif
