// The AVX-512 kernel.
#include "cpu/kernels/kernel.h"

#ifdef CK_HAS_X86_KERNELS
#define TARGET __attribute__((target("avx512f")))
#include "cpu/kernels/vectors_avx512.h"

static bool usable(void) {
  return __builtin_cpu_supports("avx512f");
}

#include "cpu/kernels/kernel_loops.h"

const ck_kernel ck_kernel_avx512 = KERNEL;
#endif
