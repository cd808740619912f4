// Weighted sampling of rows.
#ifndef CK_CUDA_UPDATE_SAMPLE_CUH
#define CK_CUDA_UPDATE_SAMPLE_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"

namespace ck {

// core/backend/backend.h says what this does.
ck_status sample(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                 int32_t *rows, double *total);

} // namespace ck

#endif
