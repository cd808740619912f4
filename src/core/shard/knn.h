// The two levels of a search for neighbours.
#ifndef CK_TILES_H
#define CK_TILES_H

#include "core/neighbours/neighbours.h"
#include "core/distributed/shard_set.h"

// Among prepared rows in one back end, where it leaves the results. The quest is all zeros, but for
// `squared`. The profile's figures are added to.
ck_status ck_run_quest(ck_scope *scope, const ck_data *data, const ck_neighbours *request,
                       ck_quest *quest, ck_search_profile *profile);

// Among shards, into the request's arrays on the host.
ck_status ck_search_tiles(ck_team *team, const ck_neighbours *request, double *examined);

#endif
