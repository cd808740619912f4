// Element-wise operations on strided arrays, and indexing them.
#ifndef CK_CUDA_ARRAY_MAP_CUH
#define CK_CUDA_ARRAY_MAP_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/array_args.h"

namespace ck {

// core/backend/backend.h says what these do.
ck_status map(ck_backend *backend, const ck_map *args);
ck_status gather_scatter(ck_backend *backend, const ck_gather_args *args);

} // namespace ck

#endif
