// Core's entry point for exact nearest neighbours.
#ifndef CK_CORE_NEIGHBOURS_NEIGHBOURS_H
#define CK_CORE_NEIGHBOURS_NEIGHBOURS_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/local/ball_cover.h"

CK_BEGIN_C

ck_status ck_find_neighbours(const ck_resources *resources, const ck_input *input,
                             const ck_knn_params *request, ck_knn_profile *profile,
                             ck_error *error);

CK_END_C

#endif
