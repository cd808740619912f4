// The 8-bit kernel for Arm's dot-product instruction, which multiplies signed bytes.
#include "cpu/kernels/int8_kernel.h"

#ifdef CK_HAS_NEON_DOT_KERNEL
#if defined(__ARM_FEATURE_DOTPROD)
#define TARGET
#elif defined(__clang__)
#define TARGET __attribute__((target("dotprod")))
#else
#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#include "cpu/kernels/vectors_neon.h"

#ifdef __linux__
#include <sys/auxv.h>
#endif

enum { ROW_LEVELS = 127, ROW_OFFSET = 0, SPEEDUP = 4 };
typedef int32x4_t ints;

#define square_root vsqrtq_f32

// Clang before 16 declares the intrinsic only if the whole file may use it.
static inline TARGET ints add_products(ints sums, ints rows, ints centre) {
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(centre));
  return sums;
}

// Compilers for Apple's processors enable the instruction by default.
static bool usable(void) {
#if defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif defined(HWCAP_ASIMDDP)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

#include "cpu/kernels/int8_loops.h"

const ck_int8_kernel ck_int8_neon_dot = {INT8_MEMBERS};
#endif
