// The two levels of a search for neighbours.
#ifndef CK_TILES_H
#define CK_TILES_H

#include "core/distributed/shard_set.h"
#include "core/neighbours/neighbours.h"

// Among prepared rows in one back end, where it leaves the results. The quest is all zeros, but for
// `squared`. The profile's figures are added to.
ck_status ck_run_quest(ck_scope *scope, const ck_dataset *data, const ck_knn_params *request,
                       ck_knn_args *knn, ck_knn_profile *profile);

// Among shards, into the request's arrays on the host.
ck_status ck_knn_sharded(ck_shard_set *shards, const ck_knn_params *request, double *examined);

#endif
