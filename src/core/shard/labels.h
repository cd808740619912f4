// The tasks that write or return a model's labels. shard/task.h says what each does.
#ifndef CK_CORE_SHARD_LABELS_H
#define CK_CORE_SHARD_LABELS_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_lloyd_step(ck_task_context *context);
ck_status ck_execute_assign(ck_task_context *context);
ck_status ck_execute_fetch_labels(ck_task_context *context);

#endif
