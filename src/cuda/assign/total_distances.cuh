// The GPU's `total_distances`, as ck_kmeans_ops describes it.
#ifndef CK_CUDA_ASSIGN_TOTAL_DISTANCES_CUH
#define CK_CUDA_ASSIGN_TOTAL_DISTANCES_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"

namespace ck {

ck_status total_distances(ck_backend *backend, ck_totals_args args);

} // namespace ck

#endif
