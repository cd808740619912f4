// The collect stage of an assignment (assign.cuh).
#ifndef CK_CUDA_ASSIGN_COLLECT_CUH
#define CK_CUDA_ASSIGN_COLLECT_CUH

#include "core/base/status.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {

// Lists a pair for each survivor of each ambiguous row, or marks the row as overflowed.
// `bounds` may be null. If they are initialised, only the groups in gpu.queue are examined.
ck_status collect(const Gpu &gpu, const FilterInput &input, const AssignBatch &batch,
                  const ck_yinyang_bounds *bounds);

} // namespace ck

#endif
