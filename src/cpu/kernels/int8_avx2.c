// The 8-bit kernel for AVX2 without VNNI. Its multiplication adds two products in 16 bits, which
// saturate, so the rows keep to 7 bits. Widening each of those results would take a second
// multiplication, so the kernel has short sums.
#include "cpu/kernels/int8_kernel.h"

#ifdef CK_HAS_X86_KERNELS
#include "core/math/int8_bound.h"

#define TARGET __attribute__((target("avx2,fma")))
#include "cpu/kernels/vectors_avx2.h"

enum { ROW_LEVELS = 63, ROW_OFFSET = 64, SPEEDUP = 3 };
#define SHORT_SUMS
typedef int32_t ints __attribute__((vector_size(32)));

_Static_assert(2 * (ROW_LEVELS + ROW_OFFSET) * CK_INT8_LEVELS <= INT16_MAX,
               "two products must not saturate");

#define square_root _mm256_sqrt_ps

// With intrinsics, GCC would reorder the additions, and then lack registers.
static inline TARGET ints add_products(ints sums, ints rows, ints centre) {
  ints products;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
          : "+x"(sums), "=&x"(products)
          : "x"(rows), "x"(centre));
  return sums;
}

// No register is left for the ones.
static inline TARGET ints widen(ints sums) {
  static const ints ones = {0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001};
  __asm__("vpmaddwd %1, %0, %0" : "+x"(sums) : "m"(ones));
  return sums;
}

// It needs only what the kernel in single precision does.
static bool usable(void) {
  return true;
}

#include "cpu/kernels/int8_loops.h"

const ck_int8_kernel ck_int8_avx2 = {INT8_MEMBERS};
#endif
