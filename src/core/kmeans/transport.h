// Solves the transportation problem of assigning rows to clusters of limited size, where each row
// has only some of the clusters as its options.
#ifndef CK_CORE_KMEANS_TRANSPORT_H
#define CK_CORE_KMEANS_TRANSPORT_H

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/topk.h"

typedef struct {
  int32_t least;
  int32_t most;
} ck_size_range;

// All arrays are on the host.
typedef struct {
  int32_t k;
  const ck_size_range *limits; // for each cluster
  // Sorted by `query`, which is the row, and then by `id`. A row that is listed has two or
  // more options, of which one is its label. Any other row keeps its label.
  const ck_pair *options;
  int32_t count;

  int32_t *labels; // for each row
  int32_t *sizes;  // of the clusters that the labels give, which must be within the limits
  // For each cluster. A positive price holds a cluster at its most rows, and a negative one at its
  // least. The work and the rounding errors grow with the distance from the given prices to the
  // final ones.
  double *prices;
  double likely_change; // in the difference between two prices; it affects the work, and ties
} ck_transport;

// Sets the labels to those of least total distance within the limits, and the sizes to theirs. Each
// row then has an option of lowest priced distance (math/prices.h), up to the rounding of the
// prices. The back end serves only for its hooks and its error.
ck_status ck_solve_transport(ck_backend *backend, const ck_transport *problem);

#endif
