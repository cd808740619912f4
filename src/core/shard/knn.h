// A shard's task in a search for neighbours. shard/task.h says what it does.
#ifndef CK_CORE_SHARD_KNN_H
#define CK_CORE_SHARD_KNN_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_knn(ck_task_context *context);

#endif
