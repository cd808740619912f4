// The tasks on a list of rows. shard/task.h says what each does.
#ifndef CK_CORE_SHARD_LISTED_ROWS_H
#define CK_CORE_SHARD_LISTED_ROWS_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_gather_rows(ck_task_context *context);
ck_status ck_execute_gather_distances(ck_task_context *context);
ck_status ck_execute_nearest_centres(ck_task_context *context);
ck_status ck_execute_range_search(ck_task_context *context);
ck_status ck_execute_batch_sums(ck_task_context *context);

#endif
