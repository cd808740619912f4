// Prepares rows and centres for the filter.
#ifndef CK_CUDA_OPERANDS_CUH
#define CK_CUDA_OPERANDS_CUH

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "cuda/common/state.cuh"

namespace ck {

// core/backend/backend.h says what these do.
ck_status open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                    ck_planned_fit fit, ck_prepared_rows **prepared);
ck_status set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span);
ck_status open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                       int32_t capacity, ck_prepared_centres **prepared);
ck_status set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                      const int32_t *order);
ck_status open_samples(ck_backend *backend, ck_scope *scope, ck_samples_args args,
                       ck_prepared_centres **prepared);

// The most device memory that prepared rows and k prepared centres take together.
int64_t operand_bytes(const Gpu &gpu, int64_t rows, int32_t columns, int32_t k);

} // namespace ck

#endif
