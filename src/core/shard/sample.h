// A shard's part in weighted sampling.
#ifndef CK_CORE_SHARD_SAMPLE_H
#define CK_CORE_SHARD_SAMPLE_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_sample(ck_task_context *context);

#endif
