// Core's entry point for exact nearest neighbours.
#ifndef CK_NEIGHBOURS_H
#define CK_NEIGHBOURS_H

#include "core/kmeans/kmeans.h"

CK_BEGIN_C

// The input's source holds the samples and then any queries, so that one scaling serves both. It
// has no weights. Without queries each sample is one, and is left out of its own list.
typedef struct {
  int64_t samples;
  int32_t k; // at most the samples, less one without queries

  // Clusters of the samples, which change only the speed. Either array may be NULL, and if both
  // are, `clusters` is 0.
  int32_t clusters;
  const double *centroids;    // clusters x columns finite values, by column
  const int32_t *assignments; // for each sample, from 1 to `clusters`

  // Queries x k, by column, in the order of (reference distance, index). The caller provides them.
  int32_t *index;    // from 1
  double *distances; // NULL, or unsquared; radians under cosine

  // NULL, or arrays on the first card that take the results in place of those two.
  const ck_view *index_out;
  const ck_view *distances_out;
} ck_knn_params;

typedef struct {
  double upload; // seconds, as are the next three
  double clustering;
  double search;
  double download;
  double examined; // the share of all pairs of a query and a sample that pruning left
  ck_placement_stats placement;
} ck_knn_profile;

ck_status ck_find_neighbours(const ck_resources *resources, const ck_input *input,
                             const ck_knn_params *request, ck_knn_profile *profile,
                             ck_error *error);

CK_END_C

#endif
