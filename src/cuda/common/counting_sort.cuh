// The middle of a counting sort. One kernel counts the items of each key in gpu.bins, and after
// `scan_bins` another puts them in their places.
#ifndef CK_CUDA_COMMON_COUNTING_SORT_CUH
#define CK_CUDA_COMMON_COUNTING_SORT_CUH

#include "core/base/status.h"
#include "cuda/common/state.cuh"

namespace ck {

// Makes room for `keys` bins and one more.
ck_status reserve_bins(Gpu &gpu, int32_t keys);

// Gives each bin the sum of the counts before it, and clears them. The sum of all goes to `total`.
ck_status scan_bins(const Gpu &gpu, int32_t keys, int32_t *total);

} // namespace ck

#endif
