// The loops of int8_kernel.h, compiled once for each instruction set. The including file defines
// what vector_loops.h lists, and
//   `usable`, ROW_LEVELS, ROW_OFFSET and SPEEDUP, for the table;
//   ints, a vector of LANES 32-bit integers;
//   square_root, of floats;
//   add_products: adds to each lane of `sums` the products of its four bytes in the two operands;
//   for short sums, SHORT_SUMS and `widen`, which adds the two halves of each lane.
// A kernel that multiplies outside the vector registers defines OWN_PRODUCTS, and then in place of
// add_products it has its own product_buffer, start_products, advance_products and get_products.
#include "core/math/int8_bound.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/vector_loops.h"

_Static_assert((int)ROW_LEVELS <= CK_INT8_LEVELS && ROW_OFFSET <= 128 && LANES >= 4,
               "math/int8_bound.h assumes these");

// Adding this rounds a small float to a whole number, and leaves that in the low bits.
#define ROUNDER 0x1.8p23F

enum { TILE_SCORES = (CENTRES + CK_EXTRA_SCORES) * PANEL };

INLINE floats magnitude(floats vector) {
  return (floats)((ints)vector & INT32_MAX);
}

static TARGET float largest(const float *cells, int64_t count) {
  floats most = broadcast(0);
  int64_t j = 0;
  for (; j + LANES <= count; j += LANES)
    most = maximum(most, magnitude(load(cells + j)));
  if (j < count)
    most = maximum(most, magnitude(load_first(cells + j, (int32_t)(count - j))));
  most = largest_of_quads(most);
  most = maximum(zip_low(most, most), zip_high(most, most));
  return maximum(zip_low(most, most), zip_high(most, most))[0];
}

// multiply_add is fused in every 8-bit kernel, so a cell's error is rounded only once. A cell gets
// the same whole number here as in quantise(), since the offset is even.
INLINE floats add_squared_errors(floats cells, float factor, floats sums) {
  const floats whole = multiply_add(cells, broadcast(factor), broadcast(ROUNDER)) - ROUNDER;
  const floats errors = multiply_add(whole, broadcast(-(1 / factor)), cells);
  return multiply_add(errors, errors, sums);
}

static TARGET float residual(const float *cells, int32_t columns, float factor) {
  floats sums = broadcast(0);
  int32_t j = 0;
  for (; j + LANES <= columns; j += LANES)
    sums = add_squared_errors(load(cells + j), factor, sums);
  if (j < columns)
    sums = add_squared_errors(load_first(cells + j, columns - j), factor, sums);
  sums = add_quads(sums);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

INLINE void quantise_row(const float *cells, int32_t columns, float factor, int32_t offset,
                         void *bytes) {
  const floats rounder = broadcast(ROUNDER + (float)offset);
  int32_t j = 0;
  for (; j + LANES <= columns; j += LANES)
    store_low_bytes((char *)bytes + j, multiply_add(load(cells + j), broadcast(factor), rounder));
  if (j < columns)
    store_low_bytes((char *)bytes + j,
                    multiply_add(load_first(cells + j, columns - j), broadcast(factor), rounder));
}

static TARGET void quantise(const float *cells, int32_t columns, float factor, int32_t offset,
                            void *bytes) {
  quantise_row(cells, columns, factor, offset, bytes);
}

static TARGET void pack(const float *const *rows, const ck_quantised *quantised, int32_t columns,
                        float *scratch, float *cells) {
  const int64_t stride = ck_int8_row_cells(columns);
  const float *bytes[PANEL];
  for (int64_t lane = 0; lane < PANEL; lane++, scratch += stride) {
    quantise_row(rows[lane], columns, quantised[lane].factor, ROW_OFFSET, scratch);
    bytes[lane] = scratch;
  }
  for (int64_t lane = 0; lane < PANEL; lane += LANES)
    transpose_rows(bytes + lane, stride, cells + lane);
}

// Even lanes hold factors or squares, and odd lanes residuals.
static TARGET void pack_scales(const ck_quantised *quantised, const ck_rounded *rounded,
                               ck_int8_panel *panel) {
  UNROLLED
  for (int64_t lane = 0; lane < PANEL; lane += LANES) {
    const float *own = (const float *)(quantised + lane);
    const float *sizes = (const float *)(rounded + lane);
    store(panel->scales + lane, 1 / even_lanes(load(own), load(own + LANES)));
    store(panel->residuals + lane, odd_lanes(load(own), load(own + LANES)));
    store(panel->norms + lane, square_root(even_lanes(load(sizes), load(sizes + LANES))));
  }
}

INLINE const int32_t *tile_at(ck_int8_tiles tiles, int64_t t) {
  return tiles.cells + t * tiles.centre_cells * CENTRES;
}

#ifndef OWN_PRODUCTS
// The sums of one chunk, which stay in registers.
INLINE void multiply_chunk(const float *panel, const int32_t *chunk, int64_t steps, int64_t centres,
                           ints sums[CENTRES][VECTORS]) {
  UNROLLED
  for (int64_t c = 0; c < centres; c++) {
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      sums[c][v] = (ints){0} + chunk[c];
  }
  const float *end = panel + steps * PANEL;
  do {
    ints rows[VECTORS];
    chunk += CENTRES;
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      rows[v] = (ints)load(panel + v * LANES);
    UNROLLED
    for (int64_t c = 0; c < centres; c++) {
      const ints cells = (ints){0} + chunk[c];
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        sums[c][v] = add_products(sums[c][v], rows[v], cells);
    }
  } while ((panel += PANEL) < end);
}

#ifdef SHORT_SUMS
// Widens one chunk's sums to 32 bits, and adds the sums of the `earlier` chunks. For the first
// chunk, `earlier` is NULL.
INLINE void multiply_and_widen(const float *panel, const int32_t *chunk, int64_t steps,
                               int64_t centres, ints (*earlier)[VECTORS],
                               ints sums[CENTRES][VECTORS]) {
  multiply_chunk(panel, chunk, ck_min(steps, CK_SHORT_SUM_STEPS), centres, sums);
  UNROLLED
  for (int64_t c = 0; c < centres; c++) {
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      sums[c][v] = widen(sums[c][v]) + (earlier == NULL ? (ints){0} : earlier[c][v]);
  }
}
#endif

// A loop over tiles calls start_products() once, and then advance_products() and get_products() for
// each tile in order. That lets a kernel multiply ahead of the loop, into a buffer. These do not.
typedef char product_buffer;
#define start_products(panel, tiles) (void)0
#define advance_products(panel, tiles, t, buffer) (void)0

// The integer products of a panel and the first `centres` of a tile.
INLINE void get_products(const float *panel, ck_int8_tiles tiles, int64_t t, int64_t centres,
                         const product_buffer *buffer, ints sums[CENTRES][VECTORS]) {
  const int32_t *chunk = tile_at(tiles, t) + CENTRES;
  int64_t steps = tiles.steps;
  (void)buffer;
#ifdef SHORT_SUMS
  multiply_and_widen(panel, chunk, steps, centres, NULL, sums);
  while ((steps -= CK_SHORT_SUM_STEPS) > 0) {
    ints earlier[CENTRES][VECTORS];
    UNROLLED
    for (int64_t c = 0; c < centres; c++) {
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        earlier[c][v] = sums[c][v];
    }
    __asm__("" : "+m"(earlier)); // or they would compete for the registers
    panel += (int64_t)CK_SHORT_SUM_STEPS * PANEL;
    chunk += (int64_t)(CK_SHORT_SUM_STEPS + 1) * CENTRES;
    multiply_and_widen(panel, chunk, steps, centres, earlier, sums);
  }
#else
  multiply_chunk(panel, chunk, steps, centres, sums);
#endif
}
#endif

INLINE floats to_score(ints sums, floats scale, const int32_t *half_square) {
  float half = 0;
  __builtin_memcpy(&half, half_square, sizeof half);
  return multiply_add(__builtin_convertvector(sums, floats), scale, broadcast(half));
}

INLINE floats allowance_of(const ck_int8_panel *panel, int64_t lane, const ck_int8_tile *tile) {
  return CK_INT8_ALLOWANCE(load(panel->norms + lane), load(panel->residuals + lane), tile->norm,
                           tile->residual);
}

static TARGET int32_t collect(const ck_int8_panel *panel, ck_int8_tiles tiles, const float *limits,
                              ck_survivor *list) {
  ck_survivor *end = list;
  product_buffer buffer;
  start_products(panel->cells, tiles);
  for (int64_t t = 0; t < tiles.count; t++) {
    ints sums[CENTRES][VECTORS];
    floats scores[CENTRES][VECTORS];
    floats raised[VECTORS];
    const int32_t *tile = tile_at(tiles, t);
    advance_products(panel->cells, tiles, t, &buffer);
    get_products(panel->cells, tiles, t, CENTRES, &buffer, sums);
    uint32_t any = 0;
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      const floats scale = load(panel->scales + v * LANES) * tiles.shared[t].scale;
      floats lowest[2]; // two chains, to halve their latency
      UNROLLED
      for (int64_t c = 0; c < CENTRES; c++) {
        scores[c][v] = to_score(sums[c][v], scale, tile + c);
        lowest[c % 2] = c < 2 ? scores[c][v] : minimum(lowest[c % 2], scores[c][v]);
      }
      raised[v] = load(limits + v * LANES) + allowance_of(panel, v * LANES, &tiles.shared[t]);
      any |= at_most(minimum(lowest[0], lowest[1]), raised[v]);
    }
    if (any == 0)
      continue;
    UNROLLED
    for (int64_t c = 0; c < CENTRES; c++) {
      uint32_t rows = 0;
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        rows |= at_most(scores[c][v], raised[v]) << (v * LANES);
      end = append(end, tiles.first_centre + t * CENTRES + c, rows);
    }
  }
  return (int32_t)(end - list);
}

// Prefetches one tile's share of the next panel's rows, into the second-level cache.
INLINE void prefetch_rows(ck_lookahead *ahead) {
  for (int32_t i = 0; i < ahead->rows_per_tile && ahead->count > 0; i++) {
    const float *row = *ahead->rows++;
    ahead->count--;
    for (int64_t j = 0; j < ahead->columns; j += LINE_CELLS)
      __builtin_prefetch(row + j, 0, 2);
    __builtin_prefetch(row + ahead->columns - 1, 0, 2);
  }
}

// Multiplies only the first `centres` of a tile, and takes the others to be padding.
INLINE void score_tile(const ck_int8_panel *panel, ck_int8_tiles tiles, int64_t t, int64_t centres,
                       const product_buffer *buffer, float *scores, float *upper) {
  ints sums[CENTRES][VECTORS];
  const int32_t *tile = tile_at(tiles, t);
  get_products(panel->cells, tiles, t, centres, buffer, sums);
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++) {
    const int64_t lane = v * LANES;
    const floats scale = load(panel->scales + lane) * tiles.shared[t].scale;
    const floats allowance = allowance_of(panel, lane, &tiles.shared[t]);
    floats lowest[2]; // two chains, to halve their latency
    UNROLLED
    for (int64_t c = 0; c < centres; c++) {
      const floats value = to_score(sums[c][v], scale, tile + c);
      store(scores + c * PANEL + lane, value);
      lowest[c % 2] = c < 2 ? value : minimum(lowest[c % 2], value);
    }
    UNROLLED
    for (int64_t c = centres; c < CENTRES; c++)
      store(scores + c * PANEL + lane, broadcast(CK_PADDING_SCORE));
    const floats best = minimum(lowest[0], lowest[1]);
    store(scores + (int64_t)CENTRES * PANEL + lane, allowance);
    store(scores + ((int64_t)CENTRES + 1) * PANEL + lane, best - allowance);
    store(upper + lane, minimum(load(upper + lane), best + allowance));
  }
}

// Of the last tile, only the thirds that hold centres are multiplied. For small k its padding would
// be much of the work.
static TARGET void score(const ck_int8_panel *panel, ck_int8_tiles tiles, ck_lookahead *ahead,
                         float *scores, float *upper) {
  enum { THIRD = CENTRES / 3, TWO_THIRDS = 2 * THIRD };
  product_buffer buffer;
  start_products(panel->cells, tiles);
  for (int64_t t = 0; t < tiles.count; t++, scores += TILE_SCORES) {
    const int64_t left = tiles.k - tiles.first_centre - t * CENTRES;
    advance_products(panel->cells, tiles, t, &buffer);
    prefetch_rows(ahead);
    if (left > TWO_THIRDS)
      score_tile(panel, tiles, t, CENTRES, &buffer, scores, upper);
    else if (left > THIRD)
      score_tile(panel, tiles, t, TWO_THIRDS, &buffer, scores, upper);
    else
      score_tile(panel, tiles, t, THIRD, &buffer, scores, upper);
  }
}

// Finds each row's survivors in one tile. Unless `rest` is NULL, it lowers that to a bound on the
// tile's other scores.
INLINE void scan_tile(const float *scores, const floats limits[VECTORS], floats *rest,
                      ck_tile_survivors *found) {
  uint32_t lanes = 0;
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++, scores += LANES) {
    const floats allowance = load(scores + (int64_t)CENTRES * PANEL);
    const floats raised = limits[v] + allowance;
    floats others = broadcast(CK_PADDING_SCORE);
    ints centres = {0};
    UNROLLED
    for (int64_t c = 0; c < CENTRES; c++) {
      const floats value = load(scores + c * PANEL);
      centres = (ints)set_where_at_most(value, raised, (floats)centres, 1 << c);
      if (rest != NULL)
        others = where_at_most(value, raised, others, minimum(others, value));
    }
    if (rest != NULL)
      rest[v] = minimum(rest[v], others - allowance);
    __builtin_memcpy(found->centres + v * LANES, &centres, sizeof centres);
    lanes |= at_most(broadcast(1), __builtin_convertvector(centres, floats)) << (v * LANES);
  }
  found->lanes = lanes;
}

// The tiles that may have a survivor are listed first, since a branch on that is unpredictable.
INLINE int32_t scan_tiles(const float *scores, int32_t tiles, const floats limits[VECTORS],
                          floats *rest, ck_tile_survivors *list) {
  int32_t listed[CK_INT8_SLICE_TILES];
  int32_t count = 0;
  for (int32_t t = 0; t < tiles; t++) {
    const float *lows = scores + (int64_t)t * TILE_SCORES + ((int64_t)CENTRES + 1) * PANEL;
    uint32_t lanes = 0;
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      const floats low = load(lows + v * LANES);
      lanes |= at_most(low, limits[v]);
      if (rest != NULL)
        rest[v] = where_at_most(low, limits[v], rest[v], minimum(rest[v], low));
    }
    listed[count] = t;
    count += lanes != 0;
  }
  for (int32_t i = 0; i < count; i++) {
    list[i].tile = listed[i];
    scan_tile(scores + (int64_t)listed[i] * TILE_SCORES, limits, rest, &list[i]);
  }
  return count;
}

// A set of centres is converted to a float. Its exponent then gives the highest bit, and its
// fraction is zero unless there are other bits.
INLINE void tally_survivors(const ck_tile_survivors *list, int32_t count, int32_t first_centre,
                            ck_survivor_tally *tally) {
  enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
  floats last_sets[VECTORS];
  floats last_tiles[VECTORS];
  uint32_t any = 0;
  uint32_t several = 0;
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++) {
    last_sets[v] = broadcast(1);
    last_tiles[v] = (floats)((ints){0} + first_centre);
  }
  for (const ck_tile_survivors *found = list; found < list + count; found++) {
    const floats position = (floats)((ints){0} + (first_centre + found->tile * CENTRES));
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      ints centres;
      __builtin_memcpy(&centres, found->centres + v * LANES, sizeof centres);
      const floats set = __builtin_convertvector(centres, floats);
      last_sets[v] = where_at_most(broadcast(1), set, set, last_sets[v]);
      last_tiles[v] = where_at_most(broadcast(1), set, position, last_tiles[v]);
    }
    several |= any & found->lanes;
    any |= found->lanes;
  }
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++) {
    const ints exponents = (ints)last_sets[v] >> FRACTION_BITS;
    const ints last = (ints)last_tiles[v] + (exponents - EXPONENT_BIAS);
    __builtin_memcpy(tally->last + v * LANES, &last, sizeof last);
    several |= at_most((floats)((exponents << FRACTION_BITS) + 1), last_sets[v]) << (v * LANES);
  }
  tally->several = several;
}

static TARGET int32_t survivors(const float *scores, ck_int8_tiles tiles, const float *limits,
                                float *rest, ck_survivor_tally *tally, ck_tile_survivors *list) {
  floats own_limits[VECTORS];
  floats own_rest[VECTORS];
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++)
    own_limits[v] = load(limits + v * LANES);
  if (rest == NULL) {
    const int32_t count = scan_tiles(scores, tiles.count, own_limits, NULL, list);
    tally_survivors(list, count, tiles.first_centre, tally);
    return count;
  }
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++)
    own_rest[v] = load(rest + v * LANES);
  const int32_t count = scan_tiles(scores, tiles.count, own_limits, own_rest, list);
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++)
    store(rest + v * LANES, own_rest[v]);
  return count;
}

#ifdef SHORT_SUMS
#define HAS_SHORT_SUMS true
#else
#define HAS_SHORT_SUMS false
#endif

#define INT8_MEMBERS                                                                               \
  .row_levels = ROW_LEVELS, .row_offset = ROW_OFFSET, .speedup = SPEEDUP,                          \
  .short_sums = HAS_SHORT_SUMS, .usable = usable, .largest = largest, .residual = residual,        \
  .quantise = quantise, .pack = pack, .pack_scales = pack_scales, .collect = collect,              \
  .score = score, .survivors = survivors
