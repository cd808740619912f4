// Loads a job's rows into its shards.
#ifndef CK_CORE_DISTRIBUTED_LOAD_H
#define CK_CORE_DISTRIBUTED_LOAD_H

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/frame.h"
#include "core/distributed/shard_set.h"
#include "core/math/float_bits.h"
#include "core/shard/workload.h"

// Loads, checks and prepares the rows.
ck_status ck_shard_set_load(ck_shard_set *shards, const ck_workload *workload, ck_targets targets);

// The power of two by which rows with this range of bits are multiplied, together with the `others`
// that they are compared with, whose range may be empty. If squares might overflow or underflow, it
// takes the largest value to the top of the safe range, which leaves the widest range for smaller
// ones. For inner products it is 0 unless the products themselves would leave the range.
int32_t ck_shift_for(ck_metric metric, ck_range rows, ck_range others);

#endif
