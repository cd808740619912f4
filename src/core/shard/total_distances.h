// A shard's part in finding distances to many targets. shard/task.h says what the task does.
#ifndef CK_CORE_SHARD_TOTAL_DISTANCES_H
#define CK_CORE_SHARD_TOTAL_DISTANCES_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_total_distances(ck_task_context *context);

#endif
