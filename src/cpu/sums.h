// The CPU's operations on the clusters' exact sums, as ck_kmeans_ops describes them.
#ifndef CK_CPU_SUMS_H
#define CK_CPU_SUMS_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"

ck_status ck_cpu_accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                            ck_cluster_sums sums);
ck_status ck_cpu_merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                       int64_t *to);
ck_status ck_cpu_means(ck_backend *backend, ck_cluster_sums sums, double *centres);

#endif
