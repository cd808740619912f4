// Vectorised loads and stores. A pack is 16 bytes of cells of a known type, which is the most that
// a thread moves in one instruction.
#ifndef CK_CUDA_ARRAY_VECTOR_IO_CUH
#define CK_CUDA_ARRAY_VECTOR_IO_CUH

#include "core/math/dtype.h"

namespace ck {

constexpr int pack_bytes = 16;

template <class Cell, int Count = pack_bytes / sizeof(Cell)>
struct alignas(Count * sizeof(Cell)) Pack {
  static constexpr int count = Count;
  Cell cells[Count];
};

inline bool starts_pack(const void *data) {
  return reinterpret_cast<uintptr_t>(data) % pack_bytes == 0;
}

template <class Cell> constexpr ck_dtype type_of = CK_DTYPE_INTEGER;
template <> constexpr ck_dtype type_of<double> = CK_DTYPE_DOUBLE;
template <> constexpr ck_dtype type_of<float> = CK_DTYPE_SINGLE;
template <> constexpr ck_dtype type_of<ck_half> = CK_DTYPE_HALF;

template <class Cell> __device__ inline double widen(Cell cell) {
  return ck_cell_read(&cell, type_of<Cell>, 0);
}

// A cell's value in the narrowest type that the GPU computes with. NA may become a plain NaN.
template <class Cell> __device__ inline Cell number(Cell cell) {
  return cell;
}

__device__ inline float number(ck_half cell) {
  return ck_half_number(cell);
}

__device__ inline double number(int32_t cell) {
  return ck_from_integer(cell);
}

} // namespace ck

#endif
