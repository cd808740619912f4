// Reductions of strided arrays.
#ifndef CK_CUDA_ARRAY_REDUCE_CUH
#define CK_CUDA_ARRAY_REDUCE_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/array_args.h"

namespace ck {

// core/backend/backend.h says what this does.
ck_status reduce(ck_backend *backend, const ck_reduction *args);

} // namespace ck

#endif
