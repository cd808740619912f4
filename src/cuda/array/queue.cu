// Operations on arrays return before the GPU has run them. This file waits for them, and holds the
// flags in which they record an overflow.
#include "cuda/array/queue.cuh"

#include "core/backend/backend.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/math/dtype.h"
#include "cuda/common/state.cuh"
#include "cuda/runtime/error.cuh"

namespace ck {
namespace {

// Each GPU has its own copy, outside the memory pool.
__device__ int32_t overflowed[CK_DTYPES];

} // namespace

// CUDA has no wait with a time limit. This one spins, as cudaStreamSynchronize() does by default.
ck_status wait_for(ck_backend *backend, double seconds, bool *finished) {
  const double end = ck_seconds() + seconds;
  cudaError_t code = cudaErrorNotReady;
  while (code == cudaErrorNotReady && ck_seconds() < end)
    code = cudaStreamQuery(gpu_of(backend).stream());
  *finished = code != cudaErrorNotReady;
  (void)cudaGetLastError();
  return *finished ? check(backend->error, code, CK_ERROR_RUNTIME, "running a kernel") : CK_OK;
}

ck_status overflow_flags(ck_backend *backend, int32_t **flags) {
  return check(backend->error, cudaGetSymbolAddress(reinterpret_cast<void **>(flags), overflowed),
               CK_ERROR_RUNTIME, "starting a kernel");
}

} // namespace ck
