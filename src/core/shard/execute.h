// Runs a task on a shard.
#ifndef CK_CORE_SHARD_EXECUTE_H
#define CK_CORE_SHARD_EXECUTE_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"

CK_BEGIN_C

ck_status ck_shard_execute(ck_shard *shard, const ck_task *task);

CK_END_C

#endif
