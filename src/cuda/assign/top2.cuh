// The top2 stage of an assignment (assign.cuh).
#ifndef CK_CUDA_ASSIGN_TOP2_CUH
#define CK_CUDA_ASSIGN_TOP2_CUH

#include "core/base/status.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {

// Labels the batch's rows or, if `queued`, those of gpu.queue. `bounds` may be null. Otherwise they
// are updated, and queued rows are compared only with the groups of centres that they need.
ck_status top2(const Gpu &gpu, const FilterInput &input, const AssignBatch &batch,
               const ck_yinyang_bounds *bounds, bool queued);

} // namespace ck

#endif
