// The steps on vectors that kernel_loops.h and int8_loops.h share. A quad is four neighbouring
// lanes. The including file defines
//   TARGET, the functions' attributes;
//   LANES, VECTORS and CENTRES: a panel has VECTORS * LANES rows, and a tile CENTRES centres;
//   floats and doubles, vector types of one size;
//   and these operations on floats:
//     broadcast, multiply_add, minimum and maximum, and for doubles minimum_doubles;
//     where_at_most: each lane from `yes` if a <= b, or else from `no`;
//     at_most: a bit for each lane where a <= b;
//     zip_low and zip_high: interleave the first two, or the last two, lanes of each quad;
//     rotate_quads: rotates a vector by one quad or by two;
//     load_first: the first `count` lanes, from 1 to LANES - 1, and zeros after them;
//     load_quads: the ith quad from rows[4 * i] + at;
//   and for int8_loops.h alone:
//     store_low_bytes: the lowest byte of each lane;
//     even_lanes and odd_lanes: those of one vector, and then those of another;
//     set_where_at_most: sets a bit, which must be clear, in each lane of `bits` where a <= b.
#ifndef CK_CPU_KERNELS_VECTOR_LOOPS_H
#define CK_CPU_KERNELS_VECTOR_LOOPS_H

#include "cpu/kernels/kernel.h"

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED_TWICE _Pragma("GCC unroll 2")

enum { PANEL = VECTORS * LANES, QUAD = 4, QUADS = LANES / QUAD };
enum { LINE_CELLS = CK_CACHE_LINE / sizeof(float) };

// The kernels copy vectors with the built-in memcpy. With the library's, under _FORTIFY_SOURCE,
// Clang passes each vector through the stack.
INLINE floats load(const float *from) {
  floats vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

INLINE void store(float *to, floats vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// Transposes the 4 x 4 block that each quad of the four vectors forms.
INLINE void transpose_quads(floats block[QUAD]) {
  const floats even_low = zip_low(block[0], block[2]);
  const floats even_high = zip_high(block[0], block[2]);
  const floats odd_low = zip_low(block[1], block[3]);
  const floats odd_high = zip_high(block[1], block[3]);
  block[0] = zip_low(even_low, odd_low);
  block[1] = zip_high(even_low, odd_low);
  block[2] = zip_low(even_high, odd_high);
  block[3] = zip_high(even_high, odd_high);
}

// Transposes `quads` times four columns of LANES rows, from column `at` on. All quads of a row are
// loaded together, since rows that lie a multiple of 4 KB apart evict each other from the cache.
INLINE void transpose_columns(const float *const *rows, int64_t at, int64_t quads, float *to) {
  floats blocks[QUADS][QUAD];
  UNROLLED
  for (int64_t i = 0; i < QUAD; i++) {
    UNROLLED
    for (int64_t q = 0; q < quads; q++)
      blocks[q][i] = load_quads(rows + i, at + q * QUAD);
  }
  UNROLLED
  for (int64_t q = 0; q < quads; q++) {
    transpose_quads(blocks[q]);
    UNROLLED
    for (int64_t i = 0; i < QUAD; i++)
      store(to + (at + q * QUAD + i) * PANEL, blocks[q][i]);
  }
}

// Copies LANES rows of 4-byte cells into as many lanes of a panel. It reads and writes whole quads.
INLINE void transpose_rows(const float *const *rows, int64_t columns, float *to) {
  int64_t at = 0;
  for (; at + LANES <= columns; at += LANES)
    transpose_columns(rows, at, QUADS, to);
  for (; at < columns; at += QUAD)
    transpose_columns(rows, at, 1, to);
}

// Leaves in the first quad the sum of all quads.
INLINE floats add_quads(floats vector) {
  UNROLLED
  for (int32_t by = QUADS / 2; by > 0; by /= 2)
    vector += rotate_quads(vector, by);
  return vector;
}

// The same for their maximum.
INLINE floats largest_of_quads(floats vector) {
  UNROLLED
  for (int32_t by = QUADS / 2; by > 0; by /= 2)
    vector = maximum(vector, rotate_quads(vector, by));
  return vector;
}

// Appends a centre to a list, without a branch, if it survives for any row. Returns the new end.
INLINE ck_survivor *append(ck_survivor *end, int64_t position, uint32_t lanes) {
  end->position = (int32_t)position;
  end->lanes = lanes;
  return end + (lanes != 0);
}

#endif
