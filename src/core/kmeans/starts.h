// One fit on loaded shards, with all its starts.
#ifndef CK_CORE_KMEANS_STARTS_H
#define CK_CORE_KMEANS_STARTS_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/params.h"

// `given` says whether the start is the caller's own, and not one that was fitted for mini-batches.
ck_status ck_fit_on_shards(ck_shard_set *shards, const ck_kmeans_params *params, bool given,
                           ck_fit *fit, ck_profile *profile);

#endif
