// The sums of squares and the sizes that a fit reports.
#ifndef CK_CORE_KMEANS_INERTIA_H
#define CK_CORE_KMEANS_INERTIA_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/exact_sum.h"

// The weighted sum of squares of each cluster and of all, unscaled, so that none can overflow.
// It reads the distances as ck_model_distances() leaves them.
ck_status ck_inertia(const ck_model *model, ck_double_double *sums, ck_double_double *cost);

bool ck_inertia_less(ck_double_double a, ck_double_double b);

// A sum as users see it.
double ck_reported_sum(const ck_dataset *data, ck_double_double sum);

// The weighted sum of squares about the mean of all rows.
ck_status ck_total_squares(const ck_model *model, double *totss);

// The same without reading the rows, from the model's cost and sums. Its last digits differ.
ck_status ck_total_from_sums(const ck_model *model, ck_double_double cost, double *totss);

// The rows in each cluster, whatever their weights.
ck_status ck_count_sizes(const ck_model *model, int32_t *sizes);

// The weighted mean of the unsquared distances, which it uses up.
ck_status ck_average_distance(ck_shard_set *shards, double *average);

#endif
