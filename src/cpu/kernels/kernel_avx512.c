// The AVX-512 kernel. The scores of 32 rows by 12 centres fill 24 of the 32 registers, so that a
// column takes only 14 loads for 24 fused multiply-adds.
#include "cpu/kernels/kernel.h"

#ifdef CK_HAS_X86_KERNELS
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f")))
enum { LANES = 16, VECTORS = 2, CENTRES = 12 };
typedef __m512 floats;
typedef __m512d doubles;

#define broadcast _mm512_set1_ps
#define multiply_add _mm512_fmadd_ps
#define minimum _mm512_min_ps
#define maximum _mm512_max_ps

static inline TARGET floats where_less(floats a, floats b, floats yes, floats no) {
  return _mm512_mask_mov_ps(no, _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), yes);
}

static inline TARGET uint32_t at_most(floats a, floats b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

#include "cpu/kernels/kernel_loops.h"

static bool usable(void) {
  return __builtin_cpu_supports("avx512f");
}

const ck_kernel ck_kernel_avx512 = {"avx512",      PANEL,         CENTRES,    usable,
                                    top2,          collect,       distances,  round_row,
                                    add_distances, sparse_scores, &row_kernel};
#endif
