// The GPU's operations on the row sets of a batch, as ck_batch_ops describes them.
#ifndef CK_CUDA_BATCH_SETS_CUH
#define CK_CUDA_BATCH_SETS_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/math/problem.h"

namespace ck {

int64_t set_bytes(const ck_backend *backend, int32_t rows, int32_t columns);
ck_status prepare_sets(ck_backend *backend, const ck_row_set *host, const ck_row_set *sets,
                       int32_t count);

} // namespace ck

#endif
