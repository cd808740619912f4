// The NEON kernel. The scores of 16 rows by 6 centres fill 24 of the 32 registers, which leaves
// four for a column of the rows and four for the centres' cells.
#include "cpu/kernels/kernel.h"

#ifdef CK_HAS_NEON_KERNEL
#include <arm_neon.h>

#define TARGET
enum { LANES = 4, VECTORS = 4, CENTRES = 6 };
typedef float32x4_t floats;
typedef float64x2_t doubles;

#define broadcast vdupq_n_f32
#define minimum vminq_f32
#define maximum vmaxq_f32

static inline floats multiply_add(floats a, floats b, floats sum) {
  return vfmaq_f32(sum, a, b);
}

static inline floats where_less(floats a, floats b, floats yes, floats no) {
  return vbslq_f32(vcltq_f32(a, b), yes, no);
}

static inline uint32_t at_most(floats a, floats b) {
  return vaddvq_u32(vandq_u32(vcleq_f32(a, b), (uint32x4_t){1, 2, 4, 8}));
}

#include "cpu/kernels/kernel_loops.h"

// Every 64-bit Arm processor has NEON.
static bool usable(void) {
  return true;
}

const ck_kernel ck_kernel_neon = {"neon",        PANEL,         CENTRES,    usable,
                                  top2,          collect,       distances,  round_row,
                                  add_distances, sparse_scores, &row_kernel};
#endif
