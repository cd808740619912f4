// Weighted sampling of rows from all shards.
#ifndef CK_CORE_DISTRIBUTED_SAMPLE_H
#define CK_CORE_DISTRIBUTED_SAMPLE_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/math/rng.h"
#include "core/shard/task.h"

// Draws `count` rows with replacement to the host, and advances `random`. It also gives the total
// sampling weight. If that is 0, no row is drawn.
ck_status ck_sample_weighted(ck_shard_set *shards, ck_sample_by by, ck_random *random,
                             int64_t count, int32_t *rows, double *total);

#endif
