// The loops of kernel.h, compiled once for each instruction set. The including file defines what
// vector_loops.h lists, and `usable`.
#include "core/math/yinyang.h"
#include "cpu/kernels/kernel.h"
#include "cpu/kernels/vector_loops.h"

#include <string.h>

enum { PARTS = 2 * VECTORS }; // a panel's doubles fill this many vectors
enum { PANEL_LINES = (PANEL + LINE_CELLS - 1) / LINE_CELLS }; // in one column

// Even lanes hold squares, and odd lanes residuals.
static TARGET ck_rounded worst(const ck_rounded *rows, int32_t count) {
  const float *cells = (const float *)rows;
  floats most = broadcast(0);
  int32_t left = 2 * count;
  for (; left >= 2 * LANES; left -= 2 * LANES, cells += (int64_t)2 * LANES)
    most = maximum(most, maximum(load(cells), load(cells + LANES)));
  for (; left > 0; left -= LANES, cells += LANES)
    most = maximum(most, left < LANES ? load_first(cells, left) : load(cells));
  most = largest_of_quads(most);
  most = maximum(zip_low(most, most), zip_high(most, most));
  return (ck_rounded){most[0], most[2]};
}

static TARGET void pack(const float *const *rows, int32_t columns, float *panel) {
  for (int64_t lane = 0; lane < PANEL; lane += LANES)
    transpose_rows(rows + lane, columns, panel + lane);
}

// Adds some columns to the scores of a panel against a tile, which stay in registers. Each column
// costs VECTORS loads and CENTRES broadcasts, for VECTORS * CENTRES multiply-adds. It prefetches
// from `address` on, unless `step` is 0. The tile's pointer is one column before the first to add.
INLINE void add_columns(const float *panel, const float *tile, int32_t columns, uintptr_t address,
                        int64_t step, floats scores[CENTRES][VECTORS]) {
  UNROLLED_TWICE
  for (int32_t j = 0; j < columns; j++, panel += PANEL) {
    floats rows[VECTORS];
    tile += CENTRES;
    UNROLLED
    for (int64_t line = 0; step != 0 && line < PANEL_LINES; line++, address += step)
      __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      rows[v] = load(panel + v * LANES);
    UNROLLED
    for (int64_t c = 0; c < CENTRES; c++) {
      const floats cell = broadcast(tile[c]);
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        scores[c][v] = multiply_add(rows[v], cell, scores[c][v]);
    }
  }
}

INLINE void start_scores(const float *tile, floats scores[CENTRES][VECTORS]) {
  UNROLLED
  for (int64_t c = 0; c < CENTRES; c++) {
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      scores[c][v] = broadcast(tile[c]);
  }
}

INLINE void score(const float *panel, const float *tile, int32_t columns, uintptr_t address,
                  int64_t step, floats scores[CENTRES][VECTORS]) {
  start_scores(tile, scores);
  add_columns(panel, tile, columns, address, step, scores);
}

// Before each cache line's worth of columns, prefetches the same columns of the tile's share of the
// next panel's rows.
INLINE void score_prefetching_rows(const float *panel, const float *tile, int32_t columns,
                                   ck_lookahead *ahead, floats scores[CENTRES][VECTORS]) {
  const int32_t count = (int32_t)ck_min(ahead->rows_per_tile, ahead->count);
  const float *const *rows = ahead->rows;
  start_scores(tile, scores);
  for (int64_t j = 0; j < columns; j += LINE_CELLS) {
    for (int32_t i = 0; i < count; i++)
      __builtin_prefetch(rows[i] + j, 0, 2);
    add_columns(panel + j * PANEL, tile + j * CENTRES, (int32_t)ck_min(LINE_CELLS, columns - j), 0,
                0, scores);
  }
  for (int32_t i = 0; i < count; i++)
    __builtin_prefetch(rows[i] + columns - 1, 0, 2);
  ahead->rows += count;
  ahead->count -= count;
}

static TARGET void top2(const float *panel, ck_tiles tiles, ck_lookahead *ahead, ck_top2 *lowest) {
  for (int64_t t = 0; t < tiles.count; t++) {
    floats scores[CENTRES][VECTORS];
    const float *tile = tiles.cells + t * (tiles.columns + 1) * CENTRES;
    const int64_t step = ahead->bytes_per_line;
    if (step != 0) {
      score(panel, tile, tiles.columns, ahead->address + t * tiles.columns * PANEL_LINES * step,
            step, scores);
    } else if (ahead->count > 0) {
      score_prefetching_rows(panel, tile, tiles.columns, ahead, scores);
    } else {
      score(panel, tile, tiles.columns, 0, 0, scores);
    }
    const floats first = broadcast((float)(tiles.first_centre + t * CENTRES));
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      floats best = load(lowest->best + v * LANES);
      floats second = load(lowest->second + v * LANES);
      floats centre = load(lowest->centre + v * LANES) - first;
      UNROLLED
      for (int64_t c = 0; c < CENTRES; c++) {
        centre = where_at_most(best, scores[c][v], centre, broadcast((float)c));
        second = minimum(second, maximum(best, scores[c][v]));
        best = minimum(best, scores[c][v]);
      }
      store(lowest->best + v * LANES, best);
      store(lowest->second + v * LANES, second);
      store(lowest->centre + v * LANES, centre + first);
    }
  }
}

static TARGET int32_t collect(const float *panel, ck_tiles tiles, const float *limits,
                              ck_survivor *list) {
  ck_survivor *end = list;
  for (int64_t t = 0; t < tiles.count; t++) {
    floats scores[CENTRES][VECTORS];
    score(panel, tiles.cells + t * (tiles.columns + 1) * CENTRES, tiles.columns, 0, 0, scores);
    UNROLLED
    for (int64_t c = 0; c < CENTRES; c++) {
      uint32_t rows = 0;
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        rows |= at_most(scores[c][v], load(limits + v * LANES)) << (v * LANES);
      end = append(end, tiles.first_centre + t * CENTRES + c, rows);
    }
  }
  return (int32_t)(end - list);
}

// The last `count` cells before `end`, in any lanes, with zeros in the others. A masked load would
// fetch the cache line after them, so it is used only where there is no whole vector to load.
INLINE floats load_tail(const float *end, int32_t count, bool has_vector) {
  static const float from_end[16] = {16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1};
  if (!has_vector)
    return load_first(end - count, count);
  return where_at_most(load(from_end + 16 - LANES), broadcast((float)count), load(end - LANES),
                       broadcast(0));
}

// Four pairs go together, so that one transposition adds up the lanes of all four.
static TARGET void pair_products(const float *const *rows, const float *const *centres,
                                 int32_t columns, float *products) {
  for (int64_t first = 0; first < CK_PAIRS_AT_ONCE; first += QUAD, rows += QUAD, centres += QUAD) {
    floats sums[QUAD] = {broadcast(0), broadcast(0), broadcast(0), broadcast(0)};
    int32_t j = 0;
    for (; j + LANES <= columns; j += LANES) {
      UNROLLED
      for (int64_t i = 0; i < QUAD; i++)
        sums[i] = multiply_add(load(rows[i] + j), load(centres[i] + j), sums[i]);
    }
    if (j < columns) {
      UNROLLED
      for (int64_t i = 0; i < QUAD; i++)
        sums[i] = multiply_add(load_tail(rows[i] + columns, columns - j, j > 0),
                               load_tail(centres[i] + columns, columns - j, j > 0), sums[i]);
    }
    transpose_quads(sums);
    const floats totals = add_quads((sums[0] + sums[1]) + (sums[2] + sums[3]));
    __builtin_memcpy(products + first, &totals, QUAD * sizeof *products);
  }
}

// What a column adds to several reference distances, as ck_term() does to one.
#define TERMS(dot, rows, centres)                                                                  \
  ((dot) ? -((rows) * (centres)) : ((rows) - (centres)) * ((rows) - (centres)))

// Vectors compute the terms. Each distance is then one chain of dependent additions, so the chains
// of all pairs are interleaved to hide their latency.
INLINE void sum_pairs(bool dot, const double *const *rows, const double *const *centres,
                      int32_t columns, double *out) {
  enum { CELLS = LANES / 2 };
  double sums[CK_PAIRS_AT_ONCE] = {0};
  int32_t j = 0;
  for (; j + CELLS <= columns; j += CELLS) {
    double terms[CK_PAIRS_AT_ONCE][CELLS];
    UNROLLED
    for (int64_t i = 0; i < CK_PAIRS_AT_ONCE; i++) {
      doubles own;
      doubles cells;
      __builtin_memcpy(&own, rows[i] + j, sizeof own);
      __builtin_memcpy(&cells, centres[i] + j, sizeof cells);
      own = TERMS(dot, own, cells);
      __builtin_memcpy(terms[i], &own, sizeof own);
    }
    for (int64_t cell = 0; cell < CELLS; cell++) {
      UNROLLED
      for (int64_t i = 0; i < CK_PAIRS_AT_ONCE; i++)
        sums[i] += terms[i][cell];
    }
  }
  for (; j < columns; j++) {
    UNROLLED
    for (int64_t i = 0; i < CK_PAIRS_AT_ONCE; i++)
      sums[i] += TERMS(dot, rows[i][j], centres[i][j]);
  }
  __builtin_memcpy(out, sums, sizeof sums);
}

static TARGET void pair_distances(const double *const *rows, const double *const *centres,
                                  int32_t columns, double *out) {
  sum_pairs(false, rows, centres, columns, out);
}

static TARGET void pair_dot_distances(const double *const *rows, const double *const *centres,
                                      int32_t columns, double *out) {
  sum_pairs(true, rows, centres, columns, out);
}

// Adds the terms of a panel and a centre to `out`, or unless it `continues` to zeros.
INLINE void sum_panel(bool dot, bool continues, const double *panel, const double *centre,
                      int32_t columns, double *out) {
  doubles sums[PARTS];
  if (continues)
    __builtin_memcpy(sums, out, sizeof sums);
  else
    memset(sums, 0, sizeof sums);
  for (int32_t j = 0; j < columns; j++, panel += PANEL) {
    UNROLLED
    for (int64_t v = 0; v < PARTS; v++) {
      doubles own;
      __builtin_memcpy(&own, panel + v * (LANES / 2), sizeof own);
      sums[v] += TERMS(dot, own, centre[j]);
    }
  }
  __builtin_memcpy(out, sums, sizeof sums);
}

static TARGET void distances(const double *panel, const double *centre, int32_t columns,
                             double *out) {
  sum_panel(false, false, panel, centre, columns, out);
}

static TARGET void dot_distances(const double *panel, const double *centre, int32_t columns,
                                 double *out) {
  sum_panel(true, false, panel, centre, columns, out);
}

static TARGET void add_distances(const double *panel, const double *centre, int32_t columns,
                                 double *out) {
  sum_panel(false, true, panel, centre, columns, out);
}

// A tile of many columns outgrows the inner caches, so the cells for a later entry are prefetched.
static TARGET void sparse_scores(ck_entries row, const double *tile, double *out) {
  enum { AHEAD = 24, LINE = CK_CACHE_LINE / sizeof(double) };
  doubles scores[PARTS];
  __builtin_memcpy(scores, tile, sizeof scores);
  for (int32_t i = 0; i < row.count; i++) {
    const double *column = tile + ((int64_t)row.columns[i] + 1) * PANEL;
    const double *later =
        tile + ((int64_t)row.columns[ck_min(i + AHEAD, row.count - 1)] + 1) * PANEL;
    UNROLLED
    for (int64_t lane = 0; lane < PANEL; lane += LINE)
      __builtin_prefetch(later + lane);
    UNROLLED
    for (int64_t v = 0; v < PARTS; v++) {
      doubles cells;
      __builtin_memcpy(&cells, column + v * (LANES / 2), sizeof cells);
      scores[v] -= cells * row.values[i];
    }
  }
  __builtin_memcpy(out, scores, sizeof scores);
}

static TARGET int32_t round_row(const double *row, ck_frame frame, int32_t columns, float *to,
                                ck_rounding *sums) {
  enum { CELLS = LANES / 2 };
  typedef int64_t masks __attribute__((vector_size(sizeof(doubles))));
  typedef float narrow __attribute__((vector_size(sizeof(doubles) / 2)));
  doubles squares = {0};
  doubles residuals = {0};
  int32_t j = 0;
  for (; j + CELLS <= columns; j += CELLS) {
    doubles cells;
    doubles origin;
    __builtin_memcpy(&cells, row + j, sizeof cells);
    __builtin_memcpy(&origin, frame.origin + j, sizeof origin);
    const doubles framed = (cells - origin) * frame.scale;
    const masks kept = (masks)((doubles)((masks)framed & INT64_MAX) >= CK_FLUSH_BELOW);
    const narrow rounded = __builtin_convertvector((doubles)((masks)framed & kept), narrow);
    const doubles widened = __builtin_convertvector(rounded, doubles);
    squares += widened * widened;
    residuals += (framed - widened) * (framed - widened);
    __builtin_memcpy(to + j, &rounded, sizeof rounded);
  }
  double square = 0;
  double residual = 0;
  UNROLLED
  for (int64_t i = 0; i < CELLS; i++) {
    square += squares[i];
    residual += residuals[i];
  }
  if (!(square < CK_BOX * CK_BOX / 2))
    return 0;
  sums->square += square;
  sums->residual += residual;
  return j;
}

static TARGET uint32_t near_groups(const float *lower, const float *total_drifts, int32_t groups,
                                   float upper) {
  uint32_t near = 0;
  int32_t g = 0;
  for (; g + LANES <= groups; g += LANES)
    near |= at_most(load(lower + g), CK_PLUS_DRIFT(upper, load(total_drifts + g))) << g;
  if (g < groups)
    near |= at_most(load_first(lower + g, groups - g),
                    CK_PLUS_DRIFT(upper, load_first(total_drifts + g, groups - g)))
            << g;
  return near;
}

static TARGET uint32_t near_rows(const ck_yinyang_bounds *bounds, const int32_t *labels,
                                 int64_t first) {
  const float *drifts = bounds->drifts;
  const float total_drift = bounds->total_drifts[0];
  const float *lower = bounds->lower + first;
  float *upper = bounds->upper + first;
  uint32_t near = 0;
  UNROLLED
  for (int64_t i = 0; i < CK_MAX_PANEL_ROWS; i += LANES) {
    floats drift = broadcast(0);
    UNROLLED
    for (int64_t lane = 0; lane < LANES; lane++)
      drift[lane] = drifts[labels[first + i + lane]];
    const floats before = load(upper + i);
    const floats after = where_at_most(drift, broadcast(0), before, CK_PLUS_DRIFT(before, drift));
    store(upper + i, after);
    near |= at_most(load(lower + i), CK_PLUS_DRIFT(after, total_drift)) << i;
  }
  return near;
}

#include "cpu/kernels/row_loops.h"
#include "cpu/kernels/table_loops.h"

#define KERNEL                                                                                     \
  {                                                                                                \
    PANEL, CENTRES, usable, round_row, worst, pack, top2, collect, pair_products, pair_distances,  \
        distances, add_distances, pair_dot_distances, dot_distances, sparse_scores, near_groups,   \
        near_rows, &row_kernel, &table_kernel                                                      \
  }
