// Operations on all shards at once: each sends one task to every shard, and merges the replies.
// Lists of rows are on the host, in any order, and count over the whole job. Centres are at the
// root.
#ifndef CK_CORE_DISTRIBUTED_COLLECTIVES_H
#define CK_CORE_DISTRIBUTED_COLLECTIVES_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/math/cluster_sums.h"
#include "core/math/hartigan.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

// k centres at the root, as a task takes them.
ck_task_centres ck_root_centres(const ck_shard_set *shards, const double *centres, int32_t k);

// Sets every shard's task to a copy of this one. If the task has no place for its reply, each copy
// gets its own, which lasts until the next task is staged. The caller may then edit shards->tasks.
ck_status ck_stage_task(ck_shard_set *shards, ck_task task);

// Stages a task and runs it.
ck_status ck_broadcast_task(ck_shard_set *shards, ck_task task);

// After a task whose replies are exact sums: adds them all to the first shard's, and returns that.
int64_t *ck_reduce_replies(const ck_shard_set *shards);

// Copies the listed rows to consecutive rows at the root.
ck_status ck_gather_rows(ck_shard_set *shards, const int32_t *rows, int64_t count, double *to);

// These two write one value for each listed row to the host.
ck_status ck_gather_distances(ck_shard_set *shards, const int32_t *rows, int64_t count,
                              double *distances);
ck_status ck_nearest_centres(ck_shard_set *shards, const int32_t *rows, int64_t count,
                             const double *centres, int32_t k, ck_pair *nearest);

// Finds the pairs of a position in `rows` and a centre that is nearer than that row's distance.
// They last until the next task. If *found is above `capacity`, it means only that there are too
// many.
ck_status ck_range_search_rows(ck_shard_set *shards, const int32_t *rows, int64_t count,
                               const double *centres, int32_t k, int64_t capacity,
                               const ck_pair **pairs, int64_t *found);

// Runs a priced search, whose reply it provides. The pairs last until the next task.
ck_status ck_find_options(ck_shard_set *shards, ck_priced_search_task search, const ck_pair **pairs,
                          int64_t *found);

// Runs the step, and sets `sums`, which are at the root, to those of all rows. It fills in the
// step's own members for sums. `given` is NULL, or has a label for each row of the job.
ck_status ck_lloyd_step(ck_shard_set *shards, ck_lloyd_step_task step, ck_cluster_sums sums);

// Adds the batch's rows, which must ascend, to the sums of their nearest centres. The sums are at
// the root. It fills in the batch's own member for sums.
ck_status ck_add_batch(ck_shard_set *shards, ck_batch_sums_task batch, ck_cluster_sums sums);

// Sets each row's distance to that from its centre, or under CK_NO_MODEL from the first centre.
ck_status ck_set_distances(ck_shard_set *shards, int32_t model, const double *centres, int32_t k);

// Lowers each row's distance to that from the nearest of k centres.
ck_status ck_min_distances(ck_shard_set *shards, const double *centres, int32_t k);

// Finds each cluster's farthest row by the rows' distances. The pairs last until the next task.
ck_status ck_farthest_rows(ck_shard_set *shards, int32_t model, int32_t k,
                           const ck_pair **farthest);

// Runs the task, whose reply it provides, and gives the moves of lowest ratio over all shards, with
// rows counted over the whole job. They last until the next task.
ck_status ck_find_moves(ck_shard_set *shards, ck_find_moves_task search, const ck_move **moves,
                        int64_t *count);

// These two copy all rows' labels, from 1, or their distances to the host.
ck_status ck_fetch_labels(ck_shard_set *shards, int32_t model, int32_t *labels);
ck_status ck_fetch_distances(ck_shard_set *shards, double *distances);

// Writes a total for every row to the host, segment after segment. The task's `rows` must be 0.
ck_status ck_total_distances(ck_shard_set *shards, ck_total_distances_task task, double *totals);

// The most targets, and the most segments, that one such task should have.
int32_t ck_most_targets(int32_t columns);
int32_t ck_most_segments(int64_t rows);

#endif
