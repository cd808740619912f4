// The NEON kernel.
#include "cpu/kernels/kernel.h"

#ifdef CK_HAS_NEON_KERNEL
#define TARGET
#include "cpu/kernels/vectors_neon.h"

// Every 64-bit Arm processor has NEON.
static bool usable(void) {
  return true;
}

#include "cpu/kernels/kernel_loops.h"

const ck_kernel ck_kernel_neon = KERNEL;
#endif
