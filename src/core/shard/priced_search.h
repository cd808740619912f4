// Runs a ck_priced_search_task.
#ifndef CK_CORE_SHARD_PRICED_SEARCH_H
#define CK_CORE_SHARD_PRICED_SEARCH_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_priced_search(ck_task_context *context);

#endif
