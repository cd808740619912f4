// All shards of a job, as the algorithms see them. No result depends on how the rows are cut into
// shards, because sums are exact and ties go to the lowest row.
#ifndef CK_CORE_DISTRIBUTED_SHARD_SET_H
#define CK_CORE_DISTRIBUTED_SHARD_SET_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/distributed/threads.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

typedef struct {
  const ck_resources *resources;
  const ck_input *input;

  // The root is where the algorithms keep centres and sums. It is the shard's own back end if there
  // is just one shard and it is resident, and then `shares_root` is set. Otherwise it is the host.
  // The root's matrix has only the job's extents, and no values.
  ck_dataset root;
  bool shares_root;
  ck_backend *reader; // can read the source on the calling thread
  ck_scope memory;
  ck_scope replies; // freed when the next task is staged

  // ck_shard_set_load() sets these two.
  ck_range range;  // of the rows before scaling, unless the metric is cosine
  bool compresses; // whether the rows are a search's samples that the reader would keep compressed

  int32_t count;
  int64_t *starts;           // shard i has the rows from starts[i] to before starts[i + 1]
  ck_task *tasks;            // the staged or the latest task of each shard
  ck_shard single;           // if there is one shard, and it is in this process
  ck_shard_threads *threads; // if there are several in this process
} ck_shard_set;

// Plans and opens the shards, but loads no rows. The set must not be moved, and must be closed even
// if this fails.
ck_status ck_shard_set_open(ck_shard_set *shards, const ck_resources *resources,
                            const ck_input *input, const ck_workload *workload, ck_error *error);

void ck_describe_placement(const ck_shard_set *shards, ck_placement_stats *placement);

// Frees everything and returns `status`. If that is CK_OK it fills `placement`, which may be NULL.
ck_status ck_shard_set_close(ck_shard_set *shards, ck_placement_stats *placement, ck_status status);

// Has each shard run its own of shards->tasks, and waits for all.
ck_status ck_run_staged_tasks(ck_shard_set *shards);

#endif
