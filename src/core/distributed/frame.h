// The choice of the filter's frame.
#ifndef CK_CORE_DISTRIBUTED_FRAME_H
#define CK_CORE_DISTRIBUTED_FRAME_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/math/error_bound.h"

// Chooses it from a sample of the rows. The frame's origin is written to `origin`, on the host.
ck_status ck_choose_frame(ck_shard_set *shards, double *origin, ck_frame *frame);

#endif
