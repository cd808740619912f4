// Shards in this process that work at once, each on a thread of its own.
#ifndef CK_CORE_DISTRIBUTED_THREADS_H
#define CK_CORE_DISTRIBUTED_THREADS_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/placement.h"
#include "core/distributed/resources.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"

typedef struct ck_shard_threads ck_shard_threads;

// Starts a thread for each shard. The group lives in the scope. If *group is not NULL, even after a
// failure, it must be closed before the scope is.
ck_status ck_shard_threads_open(ck_scope *scope, const ck_resources *resources,
                                const ck_input *input, const ck_shard_spec *specs, int32_t count,
                                ck_shard_threads **group);
void ck_shard_threads_close(ck_shard_threads *group);

// Gives each shard its task, and polls the input's hooks until all are done.
ck_status ck_shard_threads_run(ck_shard_threads *group, const ck_task *tasks, ck_error *error);

// A thread's shard, which may be read between tasks. NULL if its back end did not open.
const ck_shard *ck_shard_of_thread(const ck_shard_threads *group, int32_t index);

#endif
