// Element-wise operations on strided arrays.
#ifndef CK_CUDA_ARRAY_MAP_CUH
#define CK_CUDA_ARRAY_MAP_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/array_args.h"

namespace ck {

// core/backend/backend.h says what this does.
ck_status map(ck_backend *backend, const ck_map *args);

} // namespace ck

#endif
