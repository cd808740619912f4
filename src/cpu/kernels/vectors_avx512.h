// The vectors of AVX-512, as vector_loops.h needs them. The scores of 32 rows by 12 centres fill 24
// of the 32 registers, so that a column takes only 14 loads for 24 multiply-adds.
#include <immintrin.h>
#include <stdint.h>

enum { LANES = 16, VECTORS = 2, CENTRES = 12 };
typedef __m512 floats;
typedef __m512d doubles;

#define broadcast _mm512_set1_ps
#define multiply_add _mm512_fmadd_ps
#define minimum _mm512_min_ps
#define minimum_doubles _mm512_min_pd
#define maximum _mm512_max_ps
#define zip_low _mm512_unpacklo_ps
#define zip_high _mm512_unpackhi_ps

static inline TARGET floats where_at_most(floats a, floats b, floats yes, floats no) {
  return _mm512_mask_mov_ps(no, _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ), yes);
}

static inline TARGET uint32_t at_most(floats a, floats b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

static inline TARGET floats load_first(const float *from, int32_t count) {
  return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

static inline TARGET floats load_quads(const float *const *rows, int64_t at) {
  floats vector = _mm512_castps128_ps512(_mm_loadu_ps(rows[0] + at));
  vector = _mm512_insertf32x4(vector, _mm_loadu_ps(rows[4] + at), 1);
  vector = _mm512_insertf32x4(vector, _mm_loadu_ps(rows[8] + at), 2);
  return _mm512_insertf32x4(vector, _mm_loadu_ps(rows[12] + at), 3);
}

static inline TARGET floats rotate_quads(floats vector, int32_t by) {
  return by == 1 ? _mm512_shuffle_f32x4(vector, vector, 0x39)
                 : _mm512_shuffle_f32x4(vector, vector, 0x4e);
}

static inline TARGET void store_low_bytes(void *to, floats vector) {
  _mm_storeu_si128(to, _mm512_cvtepi32_epi8(_mm512_castps_si512(vector)));
}

static inline TARGET floats even_lanes(floats a, floats b) {
  return _mm512_permutex2var_ps(
      a, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b);
}

static inline TARGET floats odd_lanes(floats a, floats b) {
  return _mm512_permutex2var_ps(
      a, _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31), b);
}

static inline TARGET floats set_where_at_most(floats a, floats b, floats bits, int32_t bit) {
  return (floats)_mm512_mask_or_epi32((__m512i)bits, _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ),
                                      (__m512i)bits, _mm512_set1_epi32(bit));
}
