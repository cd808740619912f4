// Turns CUDA's error codes into statuses, and remembers an error that CUDA cannot recover from.
#ifndef CK_CUDA_RUNTIME_ERROR_CUH
#define CK_CUDA_RUNTIME_ERROR_CUH

#include "core/base/status.h"

#include <cuda_runtime.h>

namespace ck {

// `kind` is the status unless the code names a better one. `doing` completes "failed while".
ck_status check(ck_error *error, cudaError_t code, ck_status kind, const char *doing);

// The error to give once CUDA has failed for good, or else CK_OK.
ck_status check_not_lost(ck_error *error);

// The error after which every CUDA call fails until the process ends, or cudaSuccess.
cudaError_t fatal_error();

} // namespace ck

#endif
