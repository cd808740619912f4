// The smallest test that a device works: a vector is uploaded, multiplied and downloaded.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/gpu.h"

namespace ck {
namespace {

// A thread owns one value at a time. R's NA is a NaN with a payload, which the GPU's arithmetic
// need not keep, so a NaN is never multiplied.
__global__ void multiply_kernel(double *values, int64_t count, double scalar) {
  for (int64_t i = thread_index(); i < count; i += thread_count())
    if (!isnan(values[i]))
      values[i] = isnan(scalar) ? scalar : values[i] * scalar;
}

ck_status multiply(ck_scope *scope, const double *x, int64_t count, double scalar, double *out) {
  ck_backend *backend = scope->backend;
  const Gpu &gpu = gpu_of(backend);
  double *values = CK_ALLOC(scope, double, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(backend->ops->memory.upload(backend, values, x, CK_BYTES(x, count)));
  CK_TRY(launch(gpu, multiply_kernel, grid_for(gpu, count), values, count, scalar));
  return download(backend, out, values, CK_BYTES(x, count));
}

} // namespace
} // namespace ck

ck_status ck_gpu_multiply(int32_t device, const double *x, int64_t count, double scalar,
                          double *out, ck_error *error) {
  ck_backend *backend = nullptr;
  CK_TRY(ck_gpu_open(device, 0, 1, nullptr, &backend, error));
  ck_scope scope = ck_scope_open(backend);
  const ck_status status = ck_scope_close(&scope, ck::multiply(&scope, x, count, scalar, out));
  ck_backend_close(backend);
  return status;
}
