// The vectors of AVX2, as vector_loops.h needs them. The scores of 16 rows by 6 centres fill 12 of
// the 16 registers, which is enough independent sums to keep two multiply-add units busy. The rest
// hold the operands.
#include <immintrin.h>
#include <stdint.h>

enum { LANES = 8, VECTORS = 2, CENTRES = 6 };
typedef __m256 floats;
typedef __m256d doubles;

#define broadcast _mm256_set1_ps
#define multiply_add _mm256_fmadd_ps
#define minimum _mm256_min_ps
#define minimum_doubles _mm256_min_pd
#define maximum _mm256_max_ps
#define zip_low _mm256_unpacklo_ps
#define zip_high _mm256_unpackhi_ps

static inline TARGET floats where_at_most(floats a, floats b, floats yes, floats no) {
  return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LE_OQ));
}

static inline TARGET uint32_t at_most(floats a, floats b) {
  return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}

static inline TARGET floats load_first(const float *from, int32_t count) {
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes));
}

static inline TARGET floats load_quads(const float *const *rows, int64_t at) {
  return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(rows[0] + at)),
                              _mm_loadu_ps(rows[4] + at), 1);
}

static inline TARGET floats rotate_quads(floats vector, int32_t by) {
  (void)by;
  return _mm256_permute2f128_ps(vector, vector, 1);
}

static inline TARGET void store_low_bytes(void *to, floats vector) {
  const __m256i bytes =
      _mm256_shuffle_epi8(_mm256_castps_si256(vector), _mm256_set1_epi32(0x0c080400));
  _mm_storel_epi64(
      to, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

static inline TARGET floats even_lanes(floats a, floats b) {
  return (floats)_mm256_permute4x64_pd((doubles)_mm256_shuffle_ps(a, b, 0x88), 0xd8);
}

static inline TARGET floats odd_lanes(floats a, floats b) {
  return (floats)_mm256_permute4x64_pd((doubles)_mm256_shuffle_ps(a, b, 0xdd), 0xd8);
}

static inline TARGET floats set_where_at_most(floats a, floats b, floats bits, int32_t bit) {
  return _mm256_or_ps(
      bits, _mm256_and_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ), (floats)_mm256_set1_epi32(bit)));
}
