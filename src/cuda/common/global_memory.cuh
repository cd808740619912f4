// Reads of global memory, and atomic operations on it.
#ifndef CK_CUDA_COMMON_GLOBAL_MEMORY_CUH
#define CK_CUDA_COMMON_GLOBAL_MEMORY_CUH

#include "core/data/matrix.h"

#include <cuda_runtime.h>

namespace ck {

__device__ inline void prefetch(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Reads a cell as a double. Kernels are compiled separately for narrow rows, so that rows of
// doubles need no test of the type.
template <bool Narrow>
__device__ inline double read(const ck_matrix &matrix, int64_t row, int64_t column) {
  return Narrow ? ck_at(&matrix, row, column)
                : __ldg(matrix.values + row * matrix.columns + column);
}

// The double that lies `rows` rows below `top` in a row-major matrix. With unsigned 32-bit factors,
// its address takes one instruction.
__device__ inline double read_in_column(const double *top, uint32_t rows, int32_t columns) {
  const auto row_bytes = static_cast<uint32_t>(columns * sizeof(double));
  return __ldg(reinterpret_cast<const double *>(reinterpret_cast<const char *>(top) +
                                                uint64_t{rows} * row_bytes));
}

__device__ inline unsigned long long *as_atomic(void *word) {
  return static_cast<unsigned long long *>(word);
}

// For floats that are not negative, which order as their bits do. Reading first spares most threads
// the atomic operation.
__device__ inline void atomic_max_float(float *maximum, float value) {
  if (value > __ldcg(maximum))
    atomicMax(reinterpret_cast<int *>(maximum), __float_as_int(value));
}

} // namespace ck

#endif
