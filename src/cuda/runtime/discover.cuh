// What starting a device adds to its description. The rest of discover.cu is declared in gpu.h.
#ifndef CK_CUDA_RUNTIME_DISCOVER_CUH
#define CK_CUDA_RUNTIME_DISCOVER_CUH

#include "core/base/base.h"

#include <cuda_runtime.h>

namespace ck {

// Records that the driver has refused this build's kernels for a device, with the error `code`.
void record_rejection(int32_t index, cudaError_t code);

} // namespace ck

#endif
