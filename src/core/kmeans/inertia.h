// The sums of squares and the sizes that a fit reports.
#ifndef CK_CORE_KMEANS_INERTIA_H
#define CK_CORE_KMEANS_INERTIA_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/exact_sum.h"

// The inertia, or weighted sum of squares, of each cluster and of all. It reads the distances as
// ck_model_distances() leaves them. The results have exponents of their own, so none can overflow.
ck_status ck_inertia(const ck_model *model, ck_double_double *sums, ck_double_double *cost);

// Converts an inertia to a double in the units of the caller's rows.
double ck_reported_sum(const ck_dataset *data, ck_double_double sum);

// The weighted sum of squares about the mean of all rows.
ck_status ck_total_squares(const ck_model *model, double *totss);

// The same without reading the rows, from the model's inertia and sums. Its last digits differ from
// those of ck_total_squares().
ck_status ck_total_from_sums(const ck_model *model, ck_double_double cost, double *totss);

// Counts the rows in each cluster, whatever their weights.
ck_status ck_count_sizes(const ck_model *model, int32_t *sizes);

// The weighted mean of the rows' unsquared distances. It overwrites the distances.
ck_status ck_average_distance(ck_shard_set *shards, double *average);

#endif
