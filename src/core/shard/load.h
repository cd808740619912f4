// The two tasks that start a job. shard/task.h says what each does.
#ifndef CK_CORE_SHARD_LOAD_H
#define CK_CORE_SHARD_LOAD_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_load(ck_task_context *context);
ck_status ck_execute_prepare(ck_task_context *context);

#endif
