// Sizes and allocates the lists that pass between the kernels of an assignment
// (common/scratch.cuh).
#ifndef CK_CUDA_ASSIGN_LISTS_CUH
#define CK_CUDA_ASSIGN_LISTS_CUH

#include "core/base/status.h"
#include "core/data/matrix.h"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"

namespace ck {

// The 32-bit words for each row in `min_distance`, `ambiguous` and `overflow` together. The three
// share one allocation, so that other kernels can use it as one longer list.
constexpr int64_t row_words = (sizeof(uint64_t) + sizeof(Ambiguous)) / sizeof(int32_t) + 1;

// Makes gpu.lists long enough for a matrix of this size, or for as many of its rows as a batch has.
// The lists never shrink. If this fails there are none, even for matrices that had them, so every
// operation calls it before it uses them.
ck_status reserve_lists(Gpu &gpu, const ck_matrix &matrix);

// Makes gpu.queue as long as the lists.
ck_status reserve_queue(Gpu &gpu);

// The device memory that the lists and the queue take for a matrix of this size.
int64_t list_bytes(const Gpu &gpu, int64_t rows, int32_t columns);

} // namespace ck

#endif
