// Labels a resident shard again after a few centres have been relocated.
#ifndef CK_CORE_SHARD_RELABEL_H
#define CK_CORE_SHARD_RELABEL_H

#include "core/base/status.h"
#include "core/shard/window.h"

// Brings data->nearest up to date after the `count` centres in `relocated` have moved, and sets
// *done. If labelling all rows would be quicker, it does nothing and clears *done.
ck_status ck_relabel(const ck_task_context *context, const int32_t *relocated, int32_t count,
                     bool *done);

#endif
