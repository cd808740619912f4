// Labels a resident shard again after a few centres have been relocated.
#ifndef CK_CORE_SHARD_RELABEL_H
#define CK_CORE_SHARD_RELABEL_H

#include "core/base/status.h"
#include "core/shard/window.h"

// Brings data->nearest up to date for a PARTIAL that lists reseeded centres, if that is quicker
// than labelling all rows.
ck_status ck_relabel(const ck_task_context *context, bool *done);

#endif
