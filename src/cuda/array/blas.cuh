// Matrix products of arrays.
#ifndef CK_CUDA_ARRAY_BLAS_CUH
#define CK_CUDA_ARRAY_BLAS_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/array_args.h"

namespace ck {

// core/backend/backend.h says what this does.
ck_status gemm(ck_backend *backend, const ck_gemm_args *args);

} // namespace ck

#endif
