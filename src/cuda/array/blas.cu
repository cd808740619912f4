// Matrix products through cuBLAS. The library is opened on first use. If it were linked, it would
// slow every loading of the package, and the package could not load without it.
#include "cuda/array/blas.cuh"

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/math/dtype.h"
#include "cuda/common/state.cuh"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/mutex.cuh"
#include "cuda/runtime/runtime.cuh"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

namespace ck {
namespace {

// The part of cublas_api.h that is used, so that a build needs no more than the runtime's headers.
enum { blas_ok = 0, blas_no_memory = 3, blas_arch_mismatch = 8, blas_not_supported = 15 };
enum { compute_32f = 68, compute_64f = 70, default_algorithm = -1, full_precision_sums = 16 };

struct Blas {
  int (*create)(void **);
  int (*destroy)(void *);
  int (*set_stream)(void *, cudaStream_t);
  int (*set_math_mode)(void *, int);
  int (*gemm)(void *, int, int, int, int, int, const void *, const void *, cudaDataType, int,
              const void *, cudaDataType, int, const void *, void *, cudaDataType, int, int, int);
};

Blas blas;

// CUDAKMEANS_CUBLAS names the file. Otherwise the loader's paths come first, then the toolkit's.
void *open_library() {
  const char *named = std::getenv("CUDAKMEANS_CUBLAS");
  if (named != nullptr && named[0] != '\0')
    return dlopen(named, RTLD_LAZY);
  void *library = nullptr;
  for (const char *folder : {"", CK_TOOLKIT_LIBRARIES "/", "/usr/local/cuda/lib64/"}) {
    char path[4096];
    std::snprintf(path, sizeof path, "%slibcublas.so.%d", folder, CUDART_VERSION / 1000);
    library = library != nullptr ? library : dlopen(path, RTLD_LAZY);
  }
  return library;
}

template <class Function> bool find(void *library, const char *name, Function &function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

ck_status load_library(ck_error *error) {
  static Mutex mutex;
  const Lock lock(mutex);
  if (blas.gemm != nullptr)
    return CK_OK;
  void *library = open_library();
  if (library != nullptr && find(library, "cublasCreate_v2", blas.create) &&
      find(library, "cublasDestroy_v2", blas.destroy) &&
      find(library, "cublasSetStream_v2", blas.set_stream) &&
      find(library, "cublasSetMathMode", blas.set_math_mode) &&
      find(library, "cublasGemmEx", blas.gemm))
    return CK_OK;
  return ck_fail(error, CK_ERROR_MISSING_FUNCTION,
                 "Products on the GPU need cuBLAS %d, which did not load: %.300s. Install it, or "
                 "name its file in the variable CUDAKMEANS_CUBLAS.",
                 CUDART_VERSION / 1000, dlerror());
}

ck_status checked(ck_error *error, int code) {
  if (code == blas_ok)
    return CK_OK;
  (void)check(error, cudaDeviceSynchronize(), CK_ERROR_RUNTIME, "multiplying");
  CK_TRY(check_not_lost(error));
  (void)cudaGetLastError();
  if (code == blas_no_memory)
    return ck_fail(error, CK_ERROR_MEMORY,
                   "cuBLAS has too little memory on the GPU. Free some arrays.");
  if (code == blas_arch_mismatch || code == blas_not_supported)
    return ck_fail(error, CK_ERROR_UNSUPPORTED,
                   "cuBLAS cannot multiply this type on this GPU. Convert the factors with "
                   "gpu_array(x, \"double\").");
  return ck_fail(error, CK_ERROR_RUNTIME, "cuBLAS failed with status %d. See gpu_diagnose().",
                 code);
}

ck_status start_blas(StreamSlot &stream_slot, ck_error *error) {
  CK_TRY(load_library(error));
  void *handle = nullptr;
  CK_TRY(checked(error, blas.create(&handle)));
  int code = blas.set_stream(handle, stream_slot.stream);
  if (code == blas_ok)
    code = blas.set_math_mode(handle, full_precision_sums);
  if (code == blas_ok) {
    stream_slot.blas = handle;
    stream_slot.destroy_blas = blas.destroy;
  } else {
    (void)blas.destroy(handle);
  }
  return checked(error, code);
}

} // namespace

// Halves are summed in single precision.
ck_status gemm(ck_backend *backend, const ck_gemm_args *args) {
  StreamSlot &stream_slot = *gpu_of(backend).guard.stream_slot;
  if (stream_slot.blas == nullptr)
    CK_TRY(start_blas(stream_slot, backend->error));
  const bool wide = args->type == CK_DTYPE_DOUBLE;
  const cudaDataType type = wide                            ? CUDA_R_64F
                            : args->type == CK_DTYPE_SINGLE ? CUDA_R_32F
                                                            : CUDA_R_16F;
  const float narrow[] = {static_cast<float>(args->alpha), static_cast<float>(args->beta)};
  const void *alpha = wide ? static_cast<const void *>(&args->alpha) : narrow;
  const void *beta = wide ? static_cast<const void *>(&args->beta) : narrow + 1;
  return checked(backend->error,
                 blas.gemm(stream_slot.blas, args->a.transposed, args->b.transposed, args->m,
                           args->n, args->k, alpha, args->a.data, type, args->a.lead, args->b.data,
                           type, args->b.lead, beta, args->c.data, type, args->c.lead,
                           wide ? compute_64f : compute_32f, default_algorithm));
}

} // namespace ck
