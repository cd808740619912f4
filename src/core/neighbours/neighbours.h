// Core's entry point for exact nearest neighbours.
#ifndef CK_CORE_NEIGHBOURS_NEIGHBOURS_H
#define CK_CORE_NEIGHBOURS_NEIGHBOURS_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/local/ball_cover.h"

CK_BEGIN_C

typedef struct {
  double upload; // seconds, as are the next three
  double clustering;
  double search;
  double download;
  double examined; // the share of all pairs of a query and a sample that pruning left
  ck_placement_stats placement;
} ck_knn_profile;

ck_status ck_find_neighbours(const ck_resources *resources, const ck_input *input,
                             const ck_knn_params *params, ck_knn_profile *profile, ck_error *error);

CK_END_C

#endif
