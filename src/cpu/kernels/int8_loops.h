// The loops of int8_kernel.h, compiled once for each instruction set. The including file defines
// what vector_loops.h lists, and
//   `usable`, ROW_LEVELS, ROW_OFFSET and SPEEDUP, for the table;
//   ints, a vector of LANES 32-bit integers;
//   square_root, of floats;
//   add_products: adds to each lane of `sums` the products of its four bytes in the two operands;
//   for short sums, SHORT_SUMS and `widen`, which adds the two halves of each lane.
#include "core/math/int8_bound.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/vector_loops.h"

#include <string.h>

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

static TARGET void pack(const float *const *rows, int32_t columns, float *scratch,
                        ck_int8_panel *panel) {
  const int64_t stride = ck_int8_row_cells(columns);
  const float *quantised[PANEL];
  for (int64_t lane = 0; lane < PANEL; lane++, scratch += stride) {
    quantise_row(rows[lane], columns, panel->factors[lane], ROW_OFFSET, scratch);
    quantised[lane] = scratch;
  }
  for (int64_t lane = 0; lane < PANEL; lane += LANES) {
    transpose_rows(quantised + lane, stride, panel->cells + lane);
    store(panel->scales + lane, 1 / load(panel->factors + lane));
    store(panel->norms + lane, square_root(load(panel->squares + lane)));
  }
}

// The sums of one chunk, which stay in registers.
INLINE void multiply_chunk(const float *panel, const int32_t *chunk, int64_t steps,
                           ints sums[CENTRES][VECTORS]) {
  UNROLLED
  for (int64_t c = 0; c < CENTRES; c++) {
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
    for (int64_t c = 0; c < CENTRES; c++) {
      const ints cells = (ints){0} + chunk[c];
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        sums[c][v] = add_products(sums[c][v], rows[v], cells);
    }
  } while ((panel += PANEL) < end);
}

// The integer products of a panel and a tile.
INLINE void multiply(const float *panel, const int32_t *tile, int64_t steps,
                     ints sums[CENTRES][VECTORS]) {
  const int32_t *chunk = tile + CENTRES;
#ifdef SHORT_SUMS
  UNROLLED
  for (int64_t c = 0; c < CENTRES; c++) {
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      sums[c][v] = (ints){0};
  }
  do {
    ints earlier[CENTRES][VECTORS];
    UNROLLED
    for (int64_t c = 0; c < CENTRES; c++) {
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        earlier[c][v] = sums[c][v];
    }
    __asm__("" : "+m"(earlier)); // or they would compete for the registers
    multiply_chunk(panel, chunk, ck_min(steps, CK_SHORT_SUM_STEPS), sums);
    UNROLLED
    for (int64_t c = 0; c < CENTRES; c++) {
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        sums[c][v] = widen(sums[c][v]) + earlier[c][v];
    }
    panel += (int64_t)CK_SHORT_SUM_STEPS * PANEL;
    chunk += (int64_t)(CK_SHORT_SUM_STEPS + 1) * CENTRES;
  } while ((steps -= CK_SHORT_SUM_STEPS) > 0);
#else
  multiply_chunk(panel, chunk, steps, sums);
#endif
}

INLINE const int32_t *tile_at(ck_int8_tiles tiles, int64_t t) {
  return tiles.cells + t * tiles.centre_cells * CENTRES;
}

INLINE floats to_score(ints sums, floats scale, const int32_t *half_square) {
  float half = 0;
  memcpy(&half, half_square, sizeof half);
  return multiply_add(__builtin_convertvector(sums, floats), scale, broadcast(half));
}

INLINE floats allowance_of(const ck_int8_panel *panel, int64_t lane, const ck_int8_tile *tile) {
  return CK_INT8_ALLOWANCE(load(panel->norms + lane), load(panel->residuals + lane), tile->norm,
                           tile->residual);
}

static TARGET int32_t collect(const ck_int8_panel *panel, ck_int8_tiles tiles, const float *limits,
                              ck_survivor *list) {
  ck_survivor *end = list;
  for (int64_t t = 0; t < tiles.count; t++) {
    ints sums[CENTRES][VECTORS];
    floats scores[CENTRES][VECTORS];
    floats raised[VECTORS];
    const int32_t *tile = tile_at(tiles, t);
    multiply(panel->cells, tile, tiles.steps, sums);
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
  }
}

static TARGET void score(const ck_int8_panel *panel, ck_int8_tiles tiles, ck_lookahead *ahead,
                         float *scores, float *upper) {
  for (int64_t t = 0; t < tiles.count; t++, scores += TILE_SCORES) {
    ints sums[CENTRES][VECTORS];
    const int32_t *tile = tile_at(tiles, t);
    prefetch_rows(ahead);
    multiply(panel->cells, tile, tiles.steps, sums);
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      const int64_t lane = v * LANES;
      const floats scale = load(panel->scales + lane) * tiles.shared[t].scale;
      const floats allowance = allowance_of(panel, lane, &tiles.shared[t]);
      floats lowest[2]; // two chains, to halve their latency
      UNROLLED
      for (int64_t c = 0; c < CENTRES; c++) {
        const floats value = to_score(sums[c][v], scale, tile + c);
        store(scores + c * PANEL + lane, value);
        lowest[c % 2] = c < 2 ? value : minimum(lowest[c % 2], value);
      }
      const floats best = minimum(lowest[0], lowest[1]);
      store(scores + (int64_t)CENTRES * PANEL + lane, allowance);
      store(scores + ((int64_t)CENTRES + 1) * PANEL + lane, best - allowance);
      store(upper + lane, minimum(load(upper + lane), best + allowance));
    }
  }
}

// The state of survivors() as it goes from tile to tile.
typedef struct {
  floats limits[VECTORS];
  floats rest[VECTORS];
  floats last[VECTORS];
  uint32_t any;
  uint32_t several;
  ck_survivor *end;
} survivor_scan;

INLINE void scan_tile(survivor_scan *scan, const float *scores, int32_t first, bool bounds_rest) {
  const float *allowances = scores + (int64_t)CENTRES * PANEL;
  floats raised[VECTORS];
  floats rest[VECTORS];
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++) {
    raised[v] = scan->limits[v] + load(allowances + v * LANES);
    rest[v] = broadcast(CK_PADDING_SCORE);
    scan->last[v] -= (float)first;
  }
  UNROLLED
  for (int32_t c = 0; c < CENTRES; c++) {
    uint32_t lanes = 0;
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      const floats value = load(scores + (int64_t)c * PANEL + v * LANES);
      lanes |= at_most(value, raised[v]) << (v * LANES);
      if (bounds_rest)
        rest[v] = where_at_most(value, raised[v], rest[v], minimum(rest[v], value));
      else
        scan->last[v] = where_at_most(value, raised[v], broadcast((float)c), scan->last[v]);
    }
    scan->end = append(scan->end, first + c, lanes);
    scan->several |= scan->any & lanes;
    scan->any |= lanes;
  }
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++) {
    scan->last[v] += (float)first;
    scan->rest[v] = minimum(scan->rest[v], rest[v] - load(allowances + v * LANES));
  }
}

// The tiles that may have a survivor are listed first, since a branch on that is unpredictable.
INLINE void scan_tiles(survivor_scan *scan, const float *scores, ck_int8_tiles tiles,
                       bool bounds_rest) {
  int32_t listed[CK_INT8_SLICE_TILES];
  int32_t count = 0;
  for (int32_t t = 0; t < tiles.count; t++) {
    const float *lows = scores + (int64_t)t * TILE_SCORES + ((int64_t)CENTRES + 1) * PANEL;
    uint32_t lanes = 0;
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      const floats low = load(lows + v * LANES);
      lanes |= at_most(low, scan->limits[v]);
      scan->rest[v] =
          where_at_most(low, scan->limits[v], scan->rest[v], minimum(scan->rest[v], low));
    }
    listed[count] = t;
    count += lanes != 0;
  }
  for (int32_t i = 0; i < count; i++)
    scan_tile(scan, scores + (int64_t)listed[i] * TILE_SCORES,
              tiles.first_centre + listed[i] * CENTRES, bounds_rest);
}

static TARGET int32_t survivors(const float *scores, ck_int8_tiles tiles, const float *limits,
                                float *rest, ck_survivor_tally *tally, ck_survivor *list) {
  survivor_scan scan = {.end = list};
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++)
    scan.limits[v] = load(limits + v * LANES);
  if (rest != NULL) {
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      scan.rest[v] = load(rest + v * LANES);
    scan_tiles(&scan, scores, tiles, true);
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      store(rest + v * LANES, scan.rest[v]);
  } else {
    scan_tiles(&scan, scores, tiles, false);
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      store(tally->last + v * LANES, scan.last[v]);
    tally->several = scan.several;
  }
  return (int32_t)(scan.end - list);
}

#ifdef SHORT_SUMS
#define HAS_SHORT_SUMS true
#else
#define HAS_SHORT_SUMS false
#endif

#define INT8_KERNEL                                                                                \
  {                                                                                                \
    ROW_LEVELS, ROW_OFFSET, SPEEDUP, HAS_SHORT_SUMS, usable, largest, residual, quantise, pack,    \
        collect, score, survivors                                                                  \
  }
