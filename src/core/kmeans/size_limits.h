// Finds the labels of least inertia among those that keep each cluster's size within limits.
#ifndef CK_CORE_KMEANS_SIZE_LIMITS_H
#define CK_CORE_KMEANS_SIZE_LIMITS_H

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/params.h"

// What one model keeps from pass to pass: its labels, on the host, and its prices.
typedef struct ck_size_limits ck_size_limits;

// Fails, with the numbers, unless so many rows can meet the limits in k clusters.
ck_status ck_check_size_limits(const ck_kmeans_params *params, int64_t rows, int32_t k,
                               ck_error *error);

// Unless clusters `may_be_empty`, each gets at least one row.
ck_status ck_size_limits_open(ck_scope *scope, ck_shard_set *shards, const ck_kmeans_params *params,
                              int32_t k, bool may_be_empty, ck_size_limits **opened);

// Gives a label for every row, which lasts until the next call. The centres are at the root. Unless
// it is to `restart`, it keeps the previous labels if no others have a lower inertia.
ck_status ck_assign_within_limits(ck_size_limits *self, const double *centres, bool restart,
                                  const int32_t **labels);

#endif
