// The task that finds the rows which single moves may take to another cluster. shard/task.h says
// what it does.
#ifndef CK_CORE_SHARD_MOVES_H
#define CK_CORE_SHARD_MOVES_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_find_moves(ck_task_context *context);

#endif
