// Core's entry points for exact neighbours: the k nearest, or all within a radius.
#ifndef CK_CORE_NEIGHBOURS_NEIGHBOURS_H
#define CK_CORE_NEIGHBOURS_NEIGHBOURS_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/neighbours/index.h"
#include "core/neighbours/params.h"

CK_BEGIN_C

// Searches an open index. A failure goes to the ck_error that it was opened with. After an
// interrupt, or an error about the queries or the number of pairs, it can be searched again.
ck_status ck_search_index(ck_index *index, const ck_knn_params *params, ck_knn_profile *profile);

// The same with an index of the input's rows that lasts only for this search.
ck_status ck_find_neighbours(const ck_resources *resources, const ck_input *input,
                             const ck_knn_params *params, ck_knn_profile *profile, ck_error *error);

CK_END_C

#endif
