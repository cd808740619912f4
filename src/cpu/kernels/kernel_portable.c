// The kernel for any processor, in the generic vectors of GCC and Clang. The scores of 8 rows by 4
// centres fill only 8 of 16 registers, because without a fused multiply-add the products need
// registers of their own.
#include "cpu/kernels/kernel.h"

#include <string.h>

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

static inline floats where_at_most(floats a, floats b, floats yes, floats no) {
  const flags mask = a <= b;
  return (floats)((mask & (flags)yes) | (~mask & (flags)no));
}

static inline floats minimum(floats a, floats b) {
  return where_at_most(a, b, a, b);
}

static inline doubles minimum_doubles(doubles a, doubles b) {
  const flags mask = (flags)(a < b);
  return (doubles)((mask & (flags)a) | (~mask & (flags)b));
}

static inline floats maximum(floats a, floats b) {
  return where_at_most(a, b, b, a);
}

static inline uint32_t at_most(floats a, floats b) {
  const flags bits = (a <= b) & (flags){1, 2, 4, 8};
  return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

static inline floats zip_low(floats a, floats b) {
  return (floats){a[0], b[0], a[1], b[1]};
}

static inline floats zip_high(floats a, floats b) {
  return (floats){a[2], b[2], a[3], b[3]};
}

static inline floats rotate_quads(floats vector, int32_t by) {
  (void)by;
  return vector;
}

static inline floats load_first(const float *from, int32_t count) {
  return (floats){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

static inline floats load_quads(const float *const *rows, int64_t at) {
  floats vector;
  memcpy(&vector, rows[0] + at, sizeof vector);
  return vector;
}

static bool usable(void) {
  return true;
}

#include "cpu/kernels/kernel_loops.h"

const ck_kernel ck_kernel_portable = KERNEL;
