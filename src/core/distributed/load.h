// Loads a job's rows into its shards.
#ifndef CK_CORE_DISTRIBUTED_LOAD_H
#define CK_CORE_DISTRIBUTED_LOAD_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/shard/workload.h"

// Loads, checks and prepares the rows. `given` is NULL, or k centres by column, which the scaling
// of the rows must keep in range too.
ck_status ck_shard_set_load(ck_shard_set *shards, const ck_workload *workload, const double *given,
                            int32_t k);

#endif
