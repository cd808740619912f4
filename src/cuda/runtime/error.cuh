// Turns CUDA's error codes into statuses, and remembers an error that CUDA cannot recover from.
#ifndef CK_CUDA_RUNTIME_ERROR_CUH
#define CK_CUDA_RUNTIME_ERROR_CUH

#include "core/base/status.h"

#include <cuda_runtime.h>

namespace ck {

// Returns CK_OK for cudaSuccess. Otherwise it fills `error` and returns `kind`, or a more specific
// status if the code has one. `doing` completes the message "CUDA failed while ...". The current
// device is recorded as the cause.
ck_status check(ck_error *error, cudaError_t code, ck_status kind, const char *doing);

// Whether the code means that the driver cannot load this build's kernels on the device.
bool rejects_code(cudaError_t code);

// Fails if CUDA has had a fatal error in this process.
ck_status check_not_lost(ck_error *error);

// The error after which every CUDA call fails until the process ends, or cudaSuccess.
cudaError_t fatal_error();

} // namespace ck

#endif
