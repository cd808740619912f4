// The products of the 8-bit kernel for AMX, in place of those in int8_loops.h, which says when each
// function is called. AMX multiplies matrices of bytes in eight registers of up to 16 rows by 64
// bytes. Here they are called matrix registers, since "tile" has another meaning.
//
// One instruction multiplies a chunk of a tile by half a panel. Two tiles are multiplied at once,
// so that each operand is used twice for being loaded once, and that takes all eight registers. The
// sums reach the vector registers through memory. While those of two tiles are turned into scores,
// the next two tiles are being multiplied.
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/vector_loops.h"

#define OWN_PRODUCTS

// The matrix registers: the sums of each tile with each half of the panel, and the operands.
enum { SUMS_00, SUMS_01, SUMS_10, SUMS_11, TILE_0, TILE_1, HALF_0, HALF_1 };

enum { ROW_BYTES = sizeof(ints), STEP_BYTES = VECTORS * ROW_BYTES };

// The operand of ldtilecfg.
typedef struct {
  _Alignas(64) uint8_t palette;
  uint8_t reserved[15];
  uint16_t row_bytes[16];
  uint8_t rows[16];
} register_shapes;

// GCC's intrinsics do not tell the compiler which memory they read, and older compilers lack them.
#define ZERO(to) __asm__ volatile("tilezero %%tmm%c0" : : "i"(to))
#define LOAD(to, from, stride)                                                                     \
  __asm__ volatile("tileloadd (%1,%2), %%tmm%c0"                                                   \
                   :                                                                               \
                   : "i"(to), "r"(from), "r"((int64_t)(stride))                                    \
                   : "memory")
#define STORE(to, stride, from)                                                                    \
  __asm__ volatile("tilestored %%tmm%c2, (%0,%1)"                                                  \
                   :                                                                               \
                   : "r"(to), "r"((int64_t)(stride)), "i"(from)                                    \
                   : "memory")
#define ADD_PRODUCTS(sums, tile, half)                                                             \
  __asm__ volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(tile), "i"(half))
#define GET_SHAPES(shapes) __asm__ volatile("sttilecfg %0" : "=m"(shapes))
#define SET_SHAPES(shapes) __asm__ volatile("ldtilecfg %0" : : "m"(shapes))
#define RELEASE() __asm__ volatile("tilerelease")

static void release(void) {
  RELEASE();
}

// Gives this thread's registers their shapes, for chunks of so many steps. Other code may have
// changed them since the last call. Reading them takes far less time than setting them.
INLINE void configure(int32_t steps) {
#define SHAPES(n)                                                                                  \
  {                                                                                                \
    .palette = 1, .row_bytes = {ROW_BYTES,           ROW_BYTES,           ROW_BYTES, ROW_BYTES,    \
                                (n)*CK_STEP_COLUMNS, (n)*CK_STEP_COLUMNS, ROW_BYTES, ROW_BYTES},   \
    .rows = {                                                                                      \
      CENTRES,                                                                                     \
      CENTRES,                                                                                     \
      CENTRES,                                                                                     \
      CENTRES,                                                                                     \
      CENTRES,                                                                                     \
      CENTRES,                                                                                     \
      (n),                                                                                         \
      (n)                                                                                          \
    }                                                                                              \
  }
  static const register_shapes shapes[CK_LINE_STEPS] = {
      SHAPES(1),  SHAPES(2),  SHAPES(3),  SHAPES(4),  SHAPES(5),  SHAPES(6),
      SHAPES(7),  SHAPES(8),  SHAPES(9),  SHAPES(10), SHAPES(11), SHAPES(12),
      SHAPES(13), SHAPES(14), SHAPES(15), SHAPES(16)};
  const register_shapes *wanted = &shapes[steps - 1];
  register_shapes current;
  GET_SHAPES(current);
  if (_mm512_cmpneq_epi32_mask(_mm512_load_si512(&current), _mm512_load_si512(wanted)) != 0)
    SET_SHAPES(*wanted);
}

// The sums of the two tiles that were multiplied last.
typedef struct {
  ints sums[2][CENTRES][VECTORS];
} product_buffer;

// Starts to multiply a panel by the tile `t` and, if `both`, the next. A panel of one chunk is
// already in its registers. Each register is loaded just before its first use, so that the load
// overlaps a product that does not need it.
INLINE void start_tiles(const float *panel, ck_int8_tiles tiles, int64_t t, bool both) {
  const int64_t tile_cells = (int64_t)tiles.centre_cells * CENTRES;
  const int64_t last = tiles.steps - CK_LINE_STEPS;
  const int32_t *chunk = tiles.cells + t * tile_cells + (int64_t)CK_LINE_HEADER_CELLS * CENTRES;
  ZERO(SUMS_00);
  ZERO(SUMS_01);
  if (both) {
    ZERO(SUMS_10);
    ZERO(SUMS_11);
  }
  for (int64_t step = 0; step < tiles.steps; step += CK_LINE_STEPS) {
    const float *rows = panel + ck_clamp(last, 0, step) * PANEL;
    LOAD(TILE_0, chunk, ROW_BYTES);
    if (last > 0)
      LOAD(HALF_0, rows, STEP_BYTES);
    ADD_PRODUCTS(SUMS_00, TILE_0, HALF_0);
    if (last > 0)
      LOAD(HALF_1, rows + LANES, STEP_BYTES);
    ADD_PRODUCTS(SUMS_01, TILE_0, HALF_1);
    if (both) {
      LOAD(TILE_1, chunk + tile_cells, ROW_BYTES);
      ADD_PRODUCTS(SUMS_10, TILE_1, HALF_0);
      ADD_PRODUCTS(SUMS_11, TILE_1, HALF_1);
    }
    chunk += (int64_t)CK_LINE_STEPS * CENTRES;
  }
}

// Starts the next two tiles, or as many as are left.
INLINE void start_from(const float *panel, ck_int8_tiles tiles, int64_t t) {
  if (t + 1 < tiles.count)
    start_tiles(panel, tiles, t, true);
  else if (t < tiles.count)
    start_tiles(panel, tiles, t, false);
}

INLINE void start_products(const float *panel, ck_int8_tiles tiles) {
  configure((int32_t)ck_min(tiles.steps, CK_LINE_STEPS));
  if (tiles.steps <= CK_LINE_STEPS) {
    LOAD(HALF_0, panel, STEP_BYTES);
    LOAD(HALF_1, panel + LANES, STEP_BYTES);
  }
  start_from(panel, tiles, 0);
}

// At every other tile, moves its sums and the next tile's to the buffer, and starts the two after.
INLINE void advance_products(const float *panel, ck_int8_tiles tiles, int64_t t,
                             product_buffer *buffer) {
  if (t % 2 != 0)
    return;
  STORE(&buffer->sums[0][0][0], STEP_BYTES, SUMS_00);
  STORE(&buffer->sums[0][0][1], STEP_BYTES, SUMS_01);
  if (t + 1 < tiles.count) {
    STORE(&buffer->sums[1][0][0], STEP_BYTES, SUMS_10);
    STORE(&buffer->sums[1][0][1], STEP_BYTES, SUMS_11);
  }
  start_from(panel, tiles, t + 2);
}

INLINE void get_products(const float *panel, ck_int8_tiles tiles, int64_t t, int64_t centres,
                         const product_buffer *buffer, ints sums[CENTRES][VECTORS]) {
  (void)panel;
  (void)tiles;
  UNROLLED
  for (int64_t c = 0; c < centres; c++) {
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      sums[c][v] = buffer->sums[t & 1][c][v];
  }
}
