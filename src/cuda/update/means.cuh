// Moves the centres to the means of their clusters.
#ifndef CK_CUDA_UPDATE_MEANS_CUH
#define CK_CUDA_UPDATE_MEANS_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/math/cluster_sums.h"

namespace ck {

// core/backend/backend.h says what these do.
ck_status means(ck_backend *backend, ck_cluster_sums sums, double *centres);
ck_status guarded_means(ck_backend *backend, ck_cluster_sums sums, int64_t min_moved,
                        double *centres);
ck_status read_snapshot(ck_backend *backend, int64_t *host, int64_t cells, bool *host_moved);

} // namespace ck

#endif
