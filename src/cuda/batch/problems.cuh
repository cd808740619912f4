// The GPU's operations on the problems of a batch, as ck_batch_ops describes them.
#ifndef CK_CUDA_BATCH_PROBLEMS_CUH
#define CK_CUDA_BATCH_PROBLEMS_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/math/problem.h"

namespace ck {

bool suits_batch(const ck_backend *backend, ck_problem_shape shape);
int64_t problem_bytes(const ck_backend *backend, int32_t rows, int32_t k, int32_t columns);
ck_status run_problems(ck_backend *backend, const ck_problem *host, ck_problem *problems,
                       int32_t count);

} // namespace ck

#endif
