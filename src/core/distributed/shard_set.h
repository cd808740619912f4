// All rows of a job, wherever their shards are, as the algorithms see them. No answer depends on
// how the rows are cut: sums are exact, and ties go to the lowest row.
#ifndef CK_CORE_DISTRIBUTED_SHARD_SET_H
#define CK_CORE_DISTRIBUTED_SHARD_SET_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/distributed/threads.h"
#include "core/local/dataset.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"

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

// Cuts the rows into shards. The team stays where it is, and is closed even if this fails.
ck_status ck_shard_set_open(ck_shard_set *shards, const ck_resources *resources,
                            const ck_input *input, const ck_workload *workload, ck_error *error);
ck_status ck_shard_set_close(ck_shard_set *shards, ck_placement_stats *placement, ck_status status);

// Has team->tasks done, one by each shard.
ck_status ck_run_staged_tasks(ck_shard_set *shards);

#endif
