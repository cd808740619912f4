// The int8 stage of an assignment (assign.cuh).
#ifndef CK_CUDA_ASSIGN_INT8_FILTER_CUH
#define CK_CUDA_ASSIGN_INT8_FILTER_CUH

#include "core/base/status.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/int8_lists.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/quantise.cuh"

namespace ck {

// Labels a row by its previous centre if it has no candidate. Any other row is listed as undecided,
// or goes to gpu.queue.
ck_status int8_filter(const Gpu &gpu, const Int8Input &int8, const AssignBatch &batch,
                      const Int8Lists &lists);

} // namespace ck

#endif
