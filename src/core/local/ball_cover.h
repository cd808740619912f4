// A ball cover: the samples that one back end holds, prepared for any number of searches.
#ifndef CK_CORE_LOCAL_BALL_COVER_H
#define CK_CORE_LOCAL_BALL_COVER_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/local/dataset.h"
#include "core/local/duplicates.h"
#include "core/math/topk.h"

// Clusters of the samples that the caller has, which change only the speed. Either array may be
// NULL, and if both are, `count` is 0.
typedef struct {
  int32_t count;
  const double *centroids;    // count x columns finite values, by column
  const int32_t *assignments; // for each sample, from 1 to `count`
} ck_given_clusters;

// Pointers are to the back end's memory. With clusters, it also uses the dataset's `nearest` and
// `distances`, for each sample's cluster and the distance to its centre, so those must stay as they
// are. A zeroed cover can be closed.
typedef struct {
  const ck_dataset *data; // NULL until it is built
  int64_t queries;        // that it expects in all
  ck_scope memory;
  int32_t clusters; // or 0
  const double *centres;
  const ck_pair *farthest; // each cluster's farthest sample
  const int32_t *sorted;   // all samples, by cluster
  const int32_t *sorted_starts;
  bool overlap; // as in ck_search_shape
  ck_duplicates duplicates;

  // The samples that a search examines: see ck_ball_cover_prepare().
  ck_scope sample_memory;
  ck_prepared_centres *samples; // NULL until they are prepared
  int64_t positions;            // their number
  const int32_t *starts; // cluster c has the positions from starts[c] to before starts[c + 1]
  int32_t copies;        // the most equal rows among them
} ck_ball_cover;

// Clusters the samples and finds their duplicates, if so many `queries` repay that. The dataset
// must have a frame, and must outlast the cover, which must not be moved. A failure leaves the
// cover closed.
ck_status ck_ball_cover_build(ck_ball_cover *cover, const ck_dataset *data, int64_t queries,
                              ck_given_clusters given);

// Prepares the samples for a search for k neighbours, or within a radius if k is 0, unless they are
// prepared so already. Of equal samples only the first k + 1 can be among any query's k nearest, so
// it may leave the others out.
ck_status ck_ball_cover_prepare(ck_ball_cover *cover, int32_t k);

// Puts each query into the cluster of its nearest centre, and lists the queries by cluster in
// `sorted`. It sets their `nearest` and `distances`. Their rows must be prepared.
ck_status ck_ball_cover_sort_queries(const ck_ball_cover *cover, const ck_dataset *queries,
                                     int32_t *sorted);

// Frees everything, and returns `status`.
ck_status ck_ball_cover_close(ck_ball_cover *cover, ck_status status);

#endif
