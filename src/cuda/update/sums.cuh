// The update step of k-means: the clusters' exact sums.
#ifndef CK_CUDA_UPDATE_SUMS_CUH
#define CK_CUDA_UPDATE_SUMS_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"

namespace ck {

// core/backend/backend.h says what these do.
ck_status accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                     ck_cluster_sums sums);
ck_status merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                int64_t *to);

} // namespace ck

#endif
