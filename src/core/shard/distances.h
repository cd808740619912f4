// The tasks that write or read all rows' distances. shard/task.h says what each does.
#ifndef CK_CORE_SHARD_DISTANCES_H
#define CK_CORE_SHARD_DISTANCES_H

#include "core/base/status.h"
#include "core/shard/window.h"

ck_status ck_execute_paired_distances(ck_task_context *context);
ck_status ck_execute_distances_by_label(ck_task_context *context);
ck_status ck_execute_min_distances(ck_task_context *context);

// Replaces each distance by its square root, or under cosine by the angle.
ck_status ck_execute_sqrt_distances(ck_task_context *context);

ck_status ck_execute_farthest(ck_task_context *context);
ck_status ck_execute_distance_range(ck_task_context *context);
ck_status ck_execute_sum_distances(ck_task_context *context);
ck_status ck_execute_fetch_distances(ck_task_context *context);

#endif
