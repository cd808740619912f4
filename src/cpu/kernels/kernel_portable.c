// The kernel for any processor, in the generic vectors of GCC and Clang. The scores of 8 rows by 4
// centres fill only 8 of 16 registers, because without a fused multiply-add the products need
// registers of their own.
#include "cpu/kernels/kernel.h"

#define TARGET
enum { LANES = 4, VECTORS = 2, CENTRES = 4 };
typedef float floats __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(16)));
typedef int32_t flags __attribute__((vector_size(16)));

static inline floats broadcast(float value) {
  return (floats){value, value, value, value};
}

static inline floats multiply_add(floats a, floats b, floats sum) {
  return a * b + sum;
}

static inline floats where_less(floats a, floats b, floats yes, floats no) {
  const flags less = a < b;
  return (floats)((less & (flags)yes) | (~less & (flags)no));
}

static inline floats minimum(floats a, floats b) {
  return where_less(a, b, a, b);
}

static inline floats maximum(floats a, floats b) {
  return where_less(a, b, b, a);
}

static inline uint32_t at_most(floats a, floats b) {
  const flags bits = (a <= b) & (flags){1, 2, 4, 8};
  return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

#include "cpu/kernels/kernel_loops.h"

static bool usable(void) {
  return true;
}

const ck_kernel ck_kernel_portable = {"portable",    PANEL,         CENTRES,    usable,
                                      top2,          collect,       distances,  round_row,
                                      add_distances, sparse_scores, &row_kernel};
