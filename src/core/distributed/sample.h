// Weighted sampling of rows from all shards.
#ifndef CK_CORE_DISTRIBUTED_SAMPLE_H
#define CK_CORE_DISTRIBUTED_SAMPLE_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/math/rng.h"

// Draws rows with replacement, by weight times distance as the urn's `flags` say, and advances
// `random`. If the total mass is 0, no row is drawn.
ck_status ck_sample_weighted(ck_shard_set *shards, uint32_t flags, ck_random *random, int64_t count,
                             int32_t *rows, double *total);

#endif
