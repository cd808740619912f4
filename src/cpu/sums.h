// The CPU's operations on the clusters' exact sums, as ck_kmeans_ops describes them.
#ifndef CK_CPU_SUMS_H
#define CK_CPU_SUMS_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "cpu/kernels/row_kernel.h"

// `constants` needs a cell for each limb of one cluster's sums, and `limbs` one for each group of
// columns. The result's `constants` is NULL if the kernels cannot add to these sums.
ck_extractors ck_make_extractors(const ck_cluster_sums *sums, double *constants, int32_t *limbs);

ck_status ck_cpu_accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                            ck_cluster_sums sums);
ck_status ck_cpu_merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                       int64_t *to);
ck_status ck_cpu_means(ck_backend *backend, ck_cluster_sums sums, double *centres);

#endif
