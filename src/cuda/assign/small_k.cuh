// Assignment among at most 128 centres, in one kernel.
#ifndef CK_CUDA_ASSIGN_SMALL_K_CUH
#define CK_CUDA_ASSIGN_SMALL_K_CUH

#include "core/base/status.h"
#include "core/data/span.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {

// Whether assign_small_k() applies. The centres must be few, in their own order and small enough
// for shared memory, and the rows consecutive and not wide.
bool is_small_k(const Gpu &gpu, const FilterInput &input, ck_span span);

// The most rows for one launch.
int64_t small_k_rows(const Gpu &gpu, const FilterInput &input);

// Labels the rows, or appends them to the overflow list.
ck_status assign_small_k(const Gpu &gpu, const FilterInput &input, const AssignBatch &batch);

} // namespace ck

#endif
