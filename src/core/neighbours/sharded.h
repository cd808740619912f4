// A search for neighbours whose samples lie in several shards or are streamed.
#ifndef CK_CORE_NEIGHBOURS_SHARDED_H
#define CK_CORE_NEIGHBOURS_SHARDED_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/local/ball_cover.h"

// Writes the result to params->index and params->distances, on the host, and the share of all pairs
// that were examined to *examined.
ck_status ck_knn_sharded(ck_shard_set *shards, const ck_knn_params *params, double *examined);

#endif
