// What a search is asked for, and what it reports about itself.
#ifndef CK_CORE_NEIGHBOURS_PARAMS_H
#define CK_CORE_NEIGHBOURS_PARAMS_H

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/data/view.h"
#include "core/local/ball_cover.h"

// The result of a radius search, in the order of (query, distance, index). Numbers count from 1.
typedef struct {
  int32_t *query;
  int32_t *index;
  double *distances;
} ck_pair_vectors;

// Distances are those that ck_reported_distance() gives.
typedef struct {
  // At least one row, with the samples' columns. If this is NULL, each sample is a query, and is
  // not its own neighbour.
  const ck_source *queries;
  ck_given_clusters clusters; // used only by a search that builds its own index
  int32_t k; // at most the samples, less one without queries; 0 for a radius search

  // Queries x k, by column, in the order of (reference distance, index). The caller provides them.
  int32_t *index;    // from 1
  double *distances; // or NULL
  // NULL, or arrays on the first GPU that take the results in place of those two.
  const ck_view *index_out;
  const ck_view *distances_out;

  // A radius search calls `allocate` once, when it has counted the pairs.
  double radius;
  ck_status (*allocate)(void *context, int64_t pairs, ck_pair_vectors *vectors, ck_error *error);
  void *context;
} ck_knn_params;

typedef struct {
  double upload; // seconds, as are the next three
  double clustering;
  double search;
  double download;
  double examined; // the share of all pairs of a query and a sample that pruning left
  ck_placement_stats placement;
} ck_knn_profile;

#endif
