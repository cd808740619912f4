// Cells as a thread moves them at full speed: 16 bytes at a time, with their type known.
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

// A cell's number in the narrowest type that the card computes with. NA may become a plain NaN.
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
