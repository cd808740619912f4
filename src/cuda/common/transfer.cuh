// Copies between the host and the device, fills memory, and waits for a back end's stream.
#ifndef CK_CUDA_COMMON_TRANSFER_CUH
#define CK_CUDA_COMMON_TRANSFER_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "cuda/common/state.cuh"
#include "cuda/runtime/error.cuh"

namespace ck {

// Returns when all work that is queued on the stream has finished.
ck_status wait(Gpu &gpu);

// Copies within the device.
ck_status copy(const Gpu &gpu, void *to, const void *from, int64_t bytes);

// core/backend/backend.h says what these do.
ck_status fill(ck_backend *backend, void *to, int byte, int64_t bytes);
ck_status upload(ck_backend *backend, void *to, const void *host, int64_t bytes);
ck_status download(ck_backend *backend, void *host, const void *from, int64_t bytes);
ck_status load(ck_backend *backend, const ck_source *source, ck_span span, ck_matrix matrix);
ck_status transpose(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to);

// Downloads a variable that is declared __device__.
template <class Value> ck_status download_variable(Gpu &gpu, Value *host, const Value &variable) {
  void *address = nullptr;
  CK_TRY(check(gpu.base.error, cudaGetSymbolAddress(&address, variable), CK_ERROR_RUNTIME,
               "finding a variable"));
  return download(&gpu.base, host, address, sizeof(Value));
}

} // namespace ck

#endif
