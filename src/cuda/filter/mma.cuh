// The PTX instructions for tensor cores and asynchronous copies, with a function for each.
#ifndef CK_CUDA_FILTER_MMA_CUH
#define CK_CUDA_FILTER_MMA_CUH

#include "core/base/base.h"

namespace ck {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool compiles_wgmma = true;
#else
constexpr bool compiles_wgmma = false;
#endif

#if __CUDA_ARCH__ == 750
constexpr bool compiles_turing = true;
#else
constexpr bool compiles_turing = false;
#endif

__device__ inline uint32_t shared_address(const void *pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts a copy of 16 bytes. Turing has no asynchronous copy, so there it is an ordinary one, which
// the caller's __syncthreads() is enough to order.
__device__ inline void cp_async(uint4 *shared, const uint4 *global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
               "l"(global)
               : "memory");
#else
  *shared = *global;
#endif
}

__device__ inline void cp_async_commit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int Pending> __device__ inline void cp_async_wait() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

// A load that the compiler may not drop, or move past the other volatile instructions of this file.
__device__ inline uint4 load_in_place(const uint4 *global) {
  uint4 piece;
  asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(piece.x), "=r"(piece.y), "=r"(piece.z), "=r"(piece.w)
               : "l"(global));
  return piece;
}

// Loads four 8 x 8 matrices from shared memory. Each lane gives the address of one of their 32
// rows, and gets its fragment of each matrix.
__device__ inline uint4 ldmatrix_x4(const uint4 *row) {
  uint4 four;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w)
               : "r"(shared_address(row))
               : "memory");
  return four;
}

// The warp multiplies 16 rows by 8 centres over 16 columns, and adds `sum`. Turing needs two
// instructions of 8 columns.
__device__ inline float4 multiply_add(uint4 rows, uint2 centres, float4 sum) {
#if __CUDA_ARCH__ >= 800
  float4 out;
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%10, %11, %12, %13};"
      : "=f"(out.x), "=f"(out.y), "=f"(out.z), "=f"(out.w)
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(centres.x), "r"(centres.y),
        "f"(sum.x), "f"(sum.y), "f"(sum.z), "f"(sum.w));
  return out;
#else
#pragma unroll
  for (int half = 0; half < 2; half++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
        : "r"(half == 0 ? rows.x : rows.z), "r"(half == 0 ? rows.y : rows.w),
          "r"(half == 0 ? centres.x : centres.y));
  return sum;
#endif
}

// The same in 8-bit integers, over 32 columns. Turing needs four instructions of 8 rows and 16
// columns.
__device__ inline int4 multiply_add(uint4 rows, uint2 centres, int4 sum) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sum.x), "+r"(sum.y), "+r"(sum.z), "+r"(sum.w)
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(centres.x), "r"(centres.y));
#else
  const auto add = [](uint32_t row, uint32_t centre, int &left, int &right) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(left), "+r"(right)
        : "r"(row), "r"(centre));
  };
  add(rows.x, centres.x, sum.x, sum.y);
  add(rows.y, centres.x, sum.z, sum.w);
  add(rows.z, centres.y, sum.x, sum.y);
  add(rows.w, centres.y, sum.z, sum.w);
#endif
  return sum;
}

// Makes the thread's writes to shared memory visible to Hopper's bulk copies and to wgmma.
__device__ inline void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Hopper's bulk copies, which its tensor memory accelerator (TMA) does. One thread starts a copy,
// and an mbarrier in shared memory counts the bytes that have arrived.
namespace bulk {

__device__ inline void init(uint64_t *barrier) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(barrier)) : "memory");
}

__device__ inline void invalidate(uint64_t *barrier) {
  asm volatile("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(shared_address(barrier)) : "memory");
}

__device__ inline void expect_bytes(uint64_t *barrier, int32_t pieces) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
      "r"(16 * pieces)
      : "memory");
}

__device__ inline void copy(uint4 *shared, const uint4 *global, int32_t pieces, uint64_t *barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1], %2, [%3];" ::"r"(shared_address(shared)),
               "l"(global), "r"(16 * pieces), "r"(shared_address(barrier))
               : "memory");
}

// Waits for the barrier's next phase. `parity` is that of the number of phases completed before it.
__device__ inline void wait(uint64_t *barrier, uint32_t parity) {
  asm volatile("{\n.reg .pred done;\nagain:\n"
               "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
               "@!done bra again;\n}" ::"r"(shared_address(barrier)),
               "r"(parity)
               : "memory");
}

} // namespace bulk

// Hopper's warpgroup mma, which four warps issue together and which runs asynchronously.
namespace wgmma {

// Orders the warp's earlier writes to registers before the next wgmma reads them.
__device__ inline void fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending> __device__ inline void wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a use of these registers across the instructions above.
__device__ inline void fence_operand(float4 &sums) {
  asm volatile("" : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)::"memory");
}

template <class FourIntegers> __device__ inline void fence_operand(FourIntegers &four) {
  asm volatile("" : "+r"(four.x), "+r"(four.y), "+r"(four.z), "+r"(four.w)::"memory");
}

// The matrix descriptor of centres in shared memory. They are 8 x 8 matrices without swizzling: the
// next along the columns is 8 pieces further on, and the next along the centres is 16.
__device__ inline uint64_t descriptor(const uint4 *centres) {
  return (shared_address(centres) >> 4 & 0x3fff) | uint64_t{8} << 16 | uint64_t{16} << 32;
}

// The operands that both instructions below have. `c` is the constraint of an accumulator.
#define CK_OPERANDS                                                                                \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, "    \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36"
#define CK_FOUR(c, i) c(sums[i].x), c(sums[i].y), c(sums[i].z), c(sums[i].w)
#define CK_SUMS(c)                                                                                 \
  CK_FOUR(c, 0), CK_FOUR(c, 1), CK_FOUR(c, 2), CK_FOUR(c, 3), CK_FOUR(c, 4), CK_FOUR(c, 5),        \
      CK_FOUR(c, 6), CK_FOUR(c, 7)

// Each warp multiplies 16 rows by 64 centres over 16 columns. Registers are laid out as for
// mma.sync.
__device__ inline void multiply_add(uint4 rows, uint64_t centres, float4 *sums) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 " CK_OPERANDS ", 1, 1, 1, 0;"
               : CK_SUMS("+f")
               : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "l"(centres));
}

// The same in 8-bit integers, over 32 columns.
__device__ inline void multiply_add(uint4 rows, uint64_t centres, int4 *sums) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.s8 " CK_OPERANDS ", 1;"
               : CK_SUMS("+r")
               : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "l"(centres));
}

#undef CK_OPERANDS
#undef CK_FOUR
#undef CK_SUMS

} // namespace wgmma
} // namespace ck

#endif
