// The middle step of a counting sort. The caller's first kernel counts the items of each key in
// gpu.bins, scan_bins() finds where each key starts, and the caller's second kernel stores the
// items.
#ifndef CK_CUDA_COMMON_COUNTING_SORT_CUH
#define CK_CUDA_COMMON_COUNTING_SORT_CUH

#include "core/base/status.h"
#include "cuda/common/state.cuh"

namespace ck {

// Makes sure that gpu.bins has `keys` bins and one more, all with a count of zero.
ck_status reserve_bins(Gpu &gpu, int32_t keys);

// Sets each bin's start to the sum of the counts before it, and zeroes the counts. The sum of all
// counts goes to `total`, on the device.
ck_status scan_bins(const Gpu &gpu, int32_t keys, int32_t *total);

} // namespace ck

#endif
