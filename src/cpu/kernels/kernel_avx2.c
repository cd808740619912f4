// The AVX2 kernel. The scores of 16 rows by 6 centres fill 12 of the 16 registers, which is enough
// independent sums to keep two fused multiply-add units busy. The rest hold the operands.
#include "cpu/kernels/kernel.h"

#ifdef CK_HAS_X86_KERNELS
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma")))
enum { LANES = 8, VECTORS = 2, CENTRES = 6 };
typedef __m256 floats;
typedef __m256d doubles;

#define broadcast _mm256_set1_ps
#define multiply_add _mm256_fmadd_ps
#define minimum _mm256_min_ps
#define maximum _mm256_max_ps

static inline TARGET floats where_less(floats a, floats b, floats yes, floats no) {
  return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

static inline TARGET uint32_t at_most(floats a, floats b) {
  return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}

#include "cpu/kernels/kernel_loops.h"

static bool usable(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

const ck_kernel ck_kernel_avx2 = {"avx2",        PANEL,         CENTRES,    usable,
                                  top2,          collect,       distances,  round_row,
                                  add_distances, sparse_scores, &row_kernel};
#endif
