// The 8-bit kernel for AVX-VNNI: the instruction of AVX-512 VNNI, on the registers of AVX2.
#include "cpu/kernels/int8_kernel.h"

#ifdef CK_HAS_AVX_VNNI_KERNEL
#define TARGET __attribute__((target("avx2,fma")))
#include "cpu/kernels/vectors_avx2.h"

#include <cpuid.h>
#include <stdatomic.h>

enum { ROW_LEVELS = 127, ROW_OFFSET = 128, SPEEDUP = 4 };
typedef int32_t ints __attribute__((vector_size(32)));

#define square_root _mm256_sqrt_ps

// Without the prefix, an assembler would choose the encoding that needs AVX-512.
static inline TARGET ints add_products(ints sums, ints rows, ints centre) {
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(rows), "x"(centre));
  return sums;
}

// Few compilers' __builtin_cpu_supports() knows this feature. The answer is kept, because a virtual
// machine takes microseconds to give it.
static bool usable(void) {
  enum { UNKNOWN, ABSENT, PRESENT, LEAF = 7, SUBLEAF = 1, BIT = 4 };
  static atomic_int known;
  if (known == UNKNOWN) {
    unsigned eax = 0;
    unsigned other = 0;
    const bool answered = __get_cpuid_count(LEAF, SUBLEAF, &eax, &other, &other, &other) != 0;
    known = answered && (eax >> BIT & 1) != 0 ? PRESENT : ABSENT;
  }
  return known == PRESENT;
}

#include "cpu/kernels/int8_loops.h"

const ck_int8_kernel ck_int8_avx_vnni = {INT8_MEMBERS};
#endif
