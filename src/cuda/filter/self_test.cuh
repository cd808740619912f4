// Checks on the GPU itself what the filter's error bound assumes about how tensor cores round.
#ifndef CK_CUDA_FILTER_SELF_TEST_CUH
#define CK_CUDA_FILTER_SELF_TEST_CUH

#include "core/base/status.h"
#include "cuda/common/state.cuh"
#include "cuda/gpu.h"

namespace ck {

// The assumption: one step of a product is off by at most this share of the sum of the magnitudes
// of its terms, which are 16 products and the running sum.
float step_allowance(const Gpu &gpu);

// Measures that share for each instruction that the back end's filter uses. Only the first call for
// a device runs a kernel and waits for it. It allocates nothing.
ck_status self_test(Gpu &gpu, ck_gpu_rounding *rounding);

} // namespace ck

#endif
