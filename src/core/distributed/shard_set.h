// All rows of a job, wherever their shards are, as the algorithms see them. No answer depends on
// how the rows are cut: sums are exact, and ties go to the lowest row.
#ifndef CK_TEAM_H
#define CK_TEAM_H

#include "core/distributed/threads.h"

typedef struct {
  const ck_resources *resources;
  const ck_input *input;

  // Centres and sums lie "at home": in the shard's back end if there is just one and its rows are
  // resident, and otherwise on the host. The matrix here has only extents.
  ck_dataset root;
  ck_backend *reader; // can read the source on the calling thread
  ck_scope memory;
  ck_scope replies; // last until the next question

  int32_t count;
  int64_t *starts; // shard i has the rows from starts[i] to starts[i + 1]
  ck_task *tasks;
  int64_t window_rows;       // the most that every shard in this process takes at once
  ck_shard single;           // if there is one, and it is in this process
  ck_shard_threads *threads; // if there are several
} ck_shard_set;

// team.c

// Cuts the rows into shards. The team stays where it is, and is closed even if this fails.
ck_status ck_shard_set_open(ck_shard_set *shards, const ck_resources *resources,
                            const ck_input *input, const ck_workload *workload, ck_error *error);
ck_status ck_shard_set_close(ck_shard_set *shards, ck_placement_stats *placement, ck_status status);

// Has team->tasks done, one by each shard.
ck_status ck_run_staged_tasks(ck_shard_set *shards);

// intake.c

// Loads, checks and prepares the rows. `given` is NULL or k centres, which the scaling allows for.
ck_status ck_shard_set_load(ck_shard_set *shards, const ck_workload *workload, const double *given,
                            int32_t k);

// questions.c. Lists of rows are on the host, in any order, and centres are at home.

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

// Draws rows with replacement, by weight times distance as the urn's `flags` say, and advances
// `random`. If the total mass is 0, no row is drawn.
ck_status ck_sample_weighted(ck_shard_set *shards, uint32_t flags, ck_random *random, int64_t count,
                             int32_t *rows, double *total);

// The labels, from 1, or the distances, to the host.
ck_status ck_fetch_labels(ck_shard_set *shards, int32_t model, int32_t *labels);
ck_status ck_fetch_distances(ck_shard_set *shards, double *distances);

#endif
