// The vectors of NEON, as vector_loops.h needs them. The scores of 16 rows by 6 centres fill 24 of
// the 32 registers, which leaves four for a column of the rows and four for the centres' cells.
#include <arm_neon.h>
#include <string.h>

enum { LANES = 4, VECTORS = 4, CENTRES = 6 };
typedef float32x4_t floats;
typedef float64x2_t doubles;

#define broadcast vdupq_n_f32
#define minimum vminq_f32
#define minimum_doubles vminq_f64
#define maximum vmaxq_f32
#define zip_low vzip1q_f32
#define zip_high vzip2q_f32
#define even_lanes vuzp1q_f32
#define odd_lanes vuzp2q_f32

static inline TARGET floats multiply_add(floats a, floats b, floats sum) {
  return vfmaq_f32(sum, a, b);
}

static inline TARGET floats where_at_most(floats a, floats b, floats yes, floats no) {
  return vbslq_f32(vcleq_f32(a, b), yes, no);
}

static inline TARGET uint32_t at_most(floats a, floats b) {
  return vaddvq_u32(vandq_u32(vcleq_f32(a, b), (uint32x4_t){1, 2, 4, 8}));
}

static inline TARGET floats load_first(const float *from, int32_t count) {
  return (floats){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

static inline TARGET floats load_quads(const float *const *rows, int64_t at) {
  floats vector;
  memcpy(&vector, rows[0] + at, sizeof vector);
  return vector;
}

static inline TARGET floats rotate_quads(floats vector, int32_t by) {
  (void)by;
  return vector;
}

static inline TARGET void store_low_bytes(void *to, floats vector) {
  const uint16x4_t halves = vmovn_u32(vreinterpretq_u32_f32(vector));
  const uint8x8_t bytes = vmovn_u16(vcombine_u16(halves, halves));
  memcpy(to, &bytes, LANES);
}

static inline TARGET floats set_where_at_most(floats a, floats b, floats bits, int32_t bit) {
  return (floats)vbslq_u32(vdupq_n_u32((uint32_t)bit), vcleq_f32(a, b), (uint32x4_t)bits);
}
