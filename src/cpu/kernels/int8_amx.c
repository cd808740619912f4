// The 8-bit kernel for Intel's AMX. amx_products.h multiplies, and all else is done with the
// vectors of AVX-512.
#include "cpu/kernels/int8_kernel.h"

#ifdef CK_HAS_AMX_KERNEL
#define TARGET __attribute__((target("avx512f")))
#include "cpu/kernels/vectors_avx512.h"

#include <cpuid.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

// SPEEDUP and MIN_COLUMNS are fitted to timings on a Xeon. With fewer columns, moving the sums
// through memory costs about as much as computing them with AVX-512 VNNI.
enum { ROW_LEVELS = 127, ROW_OFFSET = 0, SPEEDUP = 6, MIN_COLUMNS = 40 };
typedef int32_t ints __attribute__((vector_size(64)));

#define square_root _mm512_sqrt_ps

// Linux lets a process use the matrix registers only on request, since they add 8 KB to the frame
// of a signal handler. It refuses if any thread's alternate signal stack is too small for that,
// which R's is not. The permission holds for all threads, and passes to the child of a fork.
static bool request_registers(void) {
  enum { LEAF = 7, TILE_AND_INT8 = 3 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  unsigned edx = 0;
  unsigned other = 0;
  return __get_cpuid_count(LEAF, 0, &other, &other, &other, &edx) != 0 &&
         (edx & TILE_AND_INT8) == TILE_AND_INT8 &&
         syscall(SYS_arch_prctl, (long)REQUEST_PERMISSION, (long)TILE_DATA) == 0;
}

static bool usable(void) {
  enum { UNKNOWN, ABSENT, PRESENT };
  static atomic_int known;
  if (known == UNKNOWN)
    known = ck_int8_avx512_vnni.usable() && request_registers() ? PRESENT : ABSENT;
  return known == PRESENT;
}

#include "cpu/kernels/amx_products.h"
#include "cpu/kernels/int8_loops.h"

const ck_int8_kernel ck_int8_amx = {INT8_MEMBERS, .in_lines = true, .min_columns = MIN_COLUMNS,
                                    .for_fewer_columns = &ck_int8_avx512_vnni, .release = release};
#endif
