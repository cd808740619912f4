// The choice of the filter's frame.
#ifndef CK_FRAME_H
#define CK_FRAME_H

#include "core/distributed/shard_set.h"

// The value that sorting would put at `place`. It reorders the values.
double ck_nth(double *values, int32_t count, int32_t place);

// From a sample of the rows. The frame's origin is `origin`, on the host.
ck_status ck_choose_frame(ck_shard_set *shards, double *origin, ck_frame *frame);

#endif
