// Exact nearest neighbours among rows that one back end holds.
#ifndef CK_CORE_LOCAL_BALL_COVER_H
#define CK_CORE_LOCAL_BALL_COVER_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/view.h"
#include "core/local/dataset.h"
#include "core/math/knn_args.h"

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

// Among prepared rows in one back end, where it leaves the results. The quest is all zeros, but for
// `squared`. The profile's figures are added to.
ck_status ck_run_quest(ck_scope *scope, const ck_dataset *data, const ck_knn_params *request,
                       ck_knn_args *knn, ck_knn_profile *profile);

#endif
