// The CPU's `total_distances`, as ck_kmeans_ops describes it.
#ifndef CK_CPU_TOTAL_DISTANCES_H
#define CK_CPU_TOTAL_DISTANCES_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"

ck_status ck_cpu_total_distances(ck_backend *backend, ck_totals_args args);

#endif
