// Finds the labels of least inertia within limits on the sizes, for all rows or for a list of them.
#ifndef CK_CORE_KMEANS_COLUMN_GENERATION_H
#define CK_CORE_KMEANS_COLUMN_GENERATION_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/options.h"
#include "core/kmeans/transport.h"
#include "core/shard/task.h"

// All arrays are on the host.
typedef struct {
  int32_t *rows; // ascending, or NULL for all
  int64_t count;
  ck_size_range *limits; // for each cluster
  int32_t *labels;       // for each of the rows; they must be within the limits
  int32_t *sizes;        // that the labels give
  // The slack of the next search (math/prices.h) is the lower of these. The first would probably
  // cover the change in the prices, and the second keeps the list of options short enough.
  double wanted_slack;
  double most_slack;
} ck_assignment;

// Replaces the labels and the sizes, unless they are already as good as any. The `prices` are as in
// a ck_transport.
ck_status ck_optimise_labels(ck_shard_set *shards, ck_task_centres centres, double *prices,
                             ck_assignment *assignment, ck_label_change *change);

#endif
