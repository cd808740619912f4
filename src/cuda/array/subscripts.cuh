// Reads and writes the cells that subscripts name.
#ifndef CK_CUDA_ARRAY_SUBSCRIPTS_CUH
#define CK_CUDA_ARRAY_SUBSCRIPTS_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/array_args.h"

namespace ck {

// core/backend/backend.h says what these do.
ck_status gather_scatter(ck_backend *backend, const ck_gather_args *args);
ck_status select_positions(ck_backend *backend, const ck_select_args *args);

} // namespace ck

#endif
