// The 8-bit kernel for AVX-512 VNNI, whose instruction multiplies unsigned by signed bytes.
#include "cpu/kernels/int8_kernel.h"

#ifdef CK_HAS_AVX512_VNNI_KERNEL
#define TARGET __attribute__((target("avx512f")))
#include "cpu/kernels/vectors_avx512.h"

enum { ROW_LEVELS = 127, ROW_OFFSET = 128, SPEEDUP = 4 };
typedef int32_t ints __attribute__((vector_size(64)));

#define square_root _mm512_sqrt_ps

// With the intrinsic, GCC copies each sum to another register and back.
static inline TARGET ints add_products(ints sums, ints rows, ints centre) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(rows), "v"(centre));
  return sums;
}

static bool usable(void) {
  return __builtin_cpu_supports("avx512vnni");
}

#include "cpu/kernels/int8_loops.h"

const ck_int8_kernel ck_int8_avx512_vnni = {INT8_MEMBERS};
#endif
