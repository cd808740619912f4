// The AVX2 kernel.
#include "cpu/kernels/kernel.h"

#ifdef CK_HAS_X86_KERNELS
#define TARGET __attribute__((target("avx2,fma")))
#include "cpu/kernels/vectors_avx2.h"

static bool usable(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

#include "cpu/kernels/kernel_loops.h"

const ck_kernel ck_kernel_avx2 = KERNEL;
#endif
