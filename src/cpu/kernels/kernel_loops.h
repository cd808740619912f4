// The loops of kernel.h, compiled once for each instruction set. The including file defines
//   TARGET, the functions' attributes;
//   LANES, VECTORS and CENTRES: a panel has VECTORS * LANES rows, and a tile CENTRES centres;
//   floats and doubles, vector types of one size;
//   and these operations on floats: broadcast, multiply_add, minimum, maximum, where_less (each
//   lane from `yes` if a < b, or else from `no`) and at_most (a bit for each lane where a <= b).
#include "cpu/kernels/kernel.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED_TWICE _Pragma("GCC unroll 2")

enum { PANEL = VECTORS * LANES, PARTS = 2 * VECTORS }; // a panel's doubles fill PARTS vectors

INLINE floats load(const float *from) {
  floats vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

INLINE void store(float *to, floats vector) {
  memcpy(to, &vector, sizeof vector);
}

// The scores of a panel against a tile, which stay in registers. Each column costs VECTORS loads
// and CENTRES broadcasts, for VECTORS * CENTRES multiply-adds.
INLINE void score(const float *panel, const float *tile, int32_t columns,
                  floats scores[CENTRES][VECTORS]) {
  UNROLLED
  for (int64_t c = 0; c < CENTRES; c++) {
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++)
      scores[c][v] = broadcast(tile[c]);
  }
  UNROLLED_TWICE
  for (int32_t j = 0; j < columns; j++, panel += PANEL) {
    floats rows[VECTORS];
    tile += CENTRES;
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

static TARGET void top2(const float *panel, ck_tiles tiles, ck_top2 *lowest) {
  for (int64_t t = 0; t < tiles.count; t++) {
    floats scores[CENTRES][VECTORS];
    score(panel, tiles.cells + t * (tiles.columns + 1) * CENTRES, tiles.columns, scores);
    const floats first = broadcast((float)(tiles.first_centre + t * CENTRES));
    UNROLLED
    for (int64_t v = 0; v < VECTORS; v++) {
      floats best = load(lowest->best + v * LANES);
      floats second = load(lowest->second + v * LANES);
      floats centre = load(lowest->centre + v * LANES) - first;
      UNROLLED
      for (int64_t c = 0; c < CENTRES; c++) {
        centre = where_less(scores[c][v], best, broadcast((float)c), centre);
        second = minimum(second, maximum(best, scores[c][v]));
        best = minimum(best, scores[c][v]);
      }
      store(lowest->best + v * LANES, best);
      store(lowest->second + v * LANES, second);
      store(lowest->centre + v * LANES, centre + first);
    }
  }
}

static TARGET void collect(const float *panel, ck_tiles tiles, const float *limits,
                           uint32_t *candidates) {
  for (int64_t t = 0; t < tiles.count; t++) {
    floats scores[CENTRES][VECTORS];
    score(panel, tiles.cells + t * (tiles.columns + 1) * CENTRES, tiles.columns, scores);
    UNROLLED
    for (int64_t c = 0; c < CENTRES; c++) {
      uint32_t rows = 0;
      UNROLLED
      for (int64_t v = 0; v < VECTORS; v++)
        rows |= at_most(scores[c][v], load(limits + v * LANES)) << (v * LANES);
      candidates[t * CENTRES + c] = rows;
    }
  }
}

INLINE void sum_squares(const double *panel, const double *centre, int32_t columns,
                        doubles sums[PARTS]) {
  for (int32_t j = 0; j < columns; j++, panel += PANEL) {
    UNROLLED
    for (int64_t v = 0; v < PARTS; v++) {
      doubles gaps;
      memcpy(&gaps, panel + v * (LANES / 2), sizeof gaps);
      gaps -= centre[j];
      sums[v] += gaps * gaps;
    }
  }
}

static TARGET void distances(const double *panel, const double *centre, int32_t columns,
                             double *out) {
  doubles sums[PARTS];
  memset(sums, 0, sizeof sums);
  sum_squares(panel, centre, columns, sums);
  memcpy(out, sums, sizeof sums);
}

static TARGET void add_distances(const double *panel, const double *centre, int32_t columns,
                                 double *out) {
  doubles sums[PARTS];
  memcpy(sums, out, sizeof sums);
  sum_squares(panel, centre, columns, sums);
  memcpy(out, sums, sizeof sums);
}

// A tile of many columns outgrows the inner caches, so the cells for a later entry are prefetched.
static TARGET void sparse_scores(ck_entries row, const double *tile, double *out) {
  enum { AHEAD = 24, LINE = 8 };
  doubles scores[PARTS];
  memcpy(scores, tile, sizeof scores);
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
      memcpy(&cells, column + v * (LANES / 2), sizeof cells);
      scores[v] -= cells * row.values[i];
    }
  }
  memcpy(out, scores, sizeof scores);
}

static TARGET int32_t round_row(const double *row, ck_frame frame, int32_t columns, float *lane) {
  enum { CELLS = LANES / 2 };
  typedef int64_t masks __attribute__((vector_size(sizeof(doubles))));
  typedef float narrow __attribute__((vector_size(sizeof(doubles) / 2)));
  int32_t j = 0;
  for (; j + CELLS <= columns; j += CELLS) {
    doubles cells;
    doubles origin;
    memcpy(&cells, row + j, sizeof cells);
    memcpy(&origin, frame.origin + j, sizeof origin);
    const masks framed = (masks)((cells - origin) * frame.scale);
    const masks kept = (masks)((doubles)(framed & INT64_MAX) >= CK_FLUSH_BELOW);
    const narrow rounded = __builtin_convertvector((doubles)(framed & kept), narrow);
    UNROLLED
    for (int64_t i = 0; i < CELLS; i++)
      lane[(j + i) * PANEL] = rounded[i];
  }
  return j;
}

#include "cpu/kernels/row_loops.h"
