// The GPU's `priced_search`, as ck_kmeans_ops describes it.
#ifndef CK_CUDA_ASSIGN_PRICED_SEARCH_CUH
#define CK_CUDA_ASSIGN_PRICED_SEARCH_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/prices.h"

namespace ck {

ck_status priced_search(ck_backend *backend, const ck_prepared_rows *rows,
                        const ck_prepared_centres *centres, ck_span span, ck_priced_args args);

} // namespace ck

#endif
