// Lays out and allocates the clusters' exact sums.
#ifndef CK_CORE_LOCAL_SUMS_LAYOUT_H
#define CK_CORE_LOCAL_SUMS_LAYOUT_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"

// The same rows, for laying out sums with other weights than their own.
ck_dataset ck_reweighted(const ck_dataset *data, bool weighted, ck_range weight_range);

// The same rows, each with the weight 1.
ck_dataset ck_unweighted(const ck_dataset *data);

// Lays out the sums for k clusters of a matrix whose columns have these ranges, but allocates no
// cells. It writes each column's layout to the last argument, on the host.
ck_cluster_sums ck_lay_out_sums(const ck_dataset *data, const ck_range *ranges, int32_t columns,
                                int32_t k, ck_limb_layout *fields);

// Allocates such sums in the back end, all zero.
ck_status ck_sums_open(ck_scope *scope, const ck_dataset *data, const ck_range *ranges,
                       int32_t columns, int32_t k, ck_cluster_sums *sums);

// The same, but it reuses sums->cells if that is not NULL.
ck_status ck_sums_reopen(ck_scope *scope, const ck_dataset *data, const ck_range *ranges,
                         int32_t columns, int32_t k, ck_cluster_sums *sums);

#endif
