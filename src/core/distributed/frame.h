// The choice of the filter's frame.
#ifndef CK_CORE_DISTRIBUTED_FRAME_H
#define CK_CORE_DISTRIBUTED_FRAME_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/math/error_bound.h"
#include "core/shard/workload.h"

// Chooses it from a sample of the rows. The frame's origin is written to `origin`, on the host.
// It refuses rows that scaling has left too close together. `given` is as in
// ck_shard_set_load().
ck_status ck_choose_frame(ck_shard_set *shards, const ck_workload *workload, const double *given,
                          double *origin, ck_frame *frame);

#endif
