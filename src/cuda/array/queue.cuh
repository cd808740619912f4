// Finds out about queued operations on arrays: whether they have finished, or overflowed.
#ifndef CK_CUDA_ARRAY_QUEUE_CUH
#define CK_CUDA_ARRAY_QUEUE_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"

namespace ck {

// core/backend/backend.h says what these do.
ck_status wait_for(ck_backend *backend, double seconds, bool *finished);
ck_status overflow_flags(ck_backend *backend, int32_t **flags);

} // namespace ck

#endif
