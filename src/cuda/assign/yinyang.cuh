// Yinyang bounds (core/math/yinyang.h) on the GPU.
#ifndef CK_CUDA_ASSIGN_YINYANG_CUH
#define CK_CUDA_ASSIGN_YINYANG_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/state.cuh"

namespace ck {

// core/backend/backend.h says what these do.
ck_yinyang_config yinyang_config(const ck_backend *backend, const ck_prepared_rows *prepared,
                                 int32_t k);
ck_status yinyang_drift(ck_backend *backend, const ck_prepared_centres *prepared,
                        ck_yinyang_bounds bounds);

// The queue is sorted by at most k keys, and one more for every so many rows of a batch.
constexpr int min_rows_per_key = 256;

// Fills gpu.queue with the batch's rows whose label the bounds cannot confirm.
ck_status fill_queue(Gpu &gpu, const AssignBatch &batch, const ck_yinyang_bounds &bounds);

} // namespace ck

#endif
