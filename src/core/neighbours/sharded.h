// A search for neighbours whose samples lie in several shards or are streamed.
#ifndef CK_CORE_NEIGHBOURS_SHARDED_H
#define CK_CORE_NEIGHBOURS_SHARDED_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/local/ball_cover.h"

// Among shards, into the request's arrays on the host.
ck_status ck_knn_sharded(ck_shard_set *shards, const ck_knn_params *params, double *examined);

#endif
