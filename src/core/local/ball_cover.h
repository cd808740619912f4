// Exact nearest neighbours among rows that one back end holds, by a ball cover of the samples.
#ifndef CK_CORE_LOCAL_BALL_COVER_H
#define CK_CORE_LOCAL_BALL_COVER_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "core/local/dataset.h"
#include "core/math/topk.h"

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

  // NULL, or arrays on the first GPU that take the results in place of those two.
  const ck_view *index_out;
  const ck_view *distances_out;
} ck_knn_params;

// The samples sorted by cluster, with each cluster's centre and radius. Everything is in the back
// end. It also uses the dataset's `nearest` and `distances`, for each row's cluster and the
// distance to its centre, so those must stay as they are.
typedef struct {
  const ck_dataset *data; // the samples, and then any queries
  int64_t samples;
  int32_t clusters;
  const double *centres;
  const int32_t *starts;   // cluster c has the positions from starts[c] to before starts[c + 1]
  const ck_pair *farthest; // each cluster's farthest sample
  const int32_t *sorted;   // the samples by cluster, and then any queries by cluster
  ck_prepared_centres *prepared_samples;
} ck_ball_cover;

// The dataset's rows must be prepared. Of `params` it reads the samples and the given clusters.
ck_status ck_ball_cover_build(ck_scope *scope, const ck_dataset *data, const ck_knn_params *params,
                              ck_ball_cover *cover);

typedef enum { CK_NO_DISTANCES, CK_REFERENCE_DISTANCES, CK_UNSQUARED_DISTANCES } ck_knn_distances;

// Lists of queries x k, by column, in the back end.
typedef struct {
  int64_t queries;
  int32_t k;
  int32_t *index;    // from 1
  double *distances; // NULL if none were asked for; unsquared ones are chords under cosine
  double examined;   // the share of all pairs of a query and a sample that pruning left
} ck_knn_lists;

// Finds the k nearest samples of every query. The lists are allocated in the scope.
ck_status ck_ball_cover_search(ck_scope *scope, const ck_ball_cover *cover, int32_t k,
                               ck_knn_distances distances, ck_knn_lists *lists);

#endif
