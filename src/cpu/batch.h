// A batch of rows to label, and what the two filters that label one have in common.
#ifndef CK_CPU_BATCH_H
#define CK_CPU_BATCH_H

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "cpu/assign_args.h"
#include "cpu/kernels/kernel.h"
#include "cpu/panels.h"

// The caller of ck_assign_batch() sets the members up to `groups`.
typedef struct {
  int32_t count;
  bool consecutive; // whether both the slots and their rows are
  int32_t slots[CK_BATCH_ROWS];
  // For each panel, a bit for each Yinyang group that it examines. Without bounds, all centres are
  // in group 0.
  uint32_t groups[CK_BATCH_PANELS];

  int32_t panels;
  // The last row is repeated to fill its panel.
  int32_t rows[CK_BATCH_ROWS];
  const float *cells[CK_BATCH_ROWS];
  ck_rounded worst; // the largest square and the largest residual of any row
  float margin;     // a gap between two scores that rules the higher out, for any row of the batch
} ck_batch;

// Tiles from `first` to before `end`.
typedef struct {
  int32_t first;
  int32_t end;
} ck_tile_range;

static inline ck_tile_range ck_group_tiles(const ck_assign_args *args, int32_t group) {
  const int32_t width = args->operands.kernel->tile_centres;
  const int32_t all = (args->operands.centres.k + width - 1) / width;
  const int32_t size = args->bounds == NULL ? all : args->bounds->group_size / width;
  return (ck_tile_range){group * size, (int32_t)ck_min(all, (int64_t)(group + 1) * size)};
}

// How the panels of a batch prefetch, in the course of so many tiles. The processor needs no help
// with consecutive rows that are shorter than a cache line.
static inline ck_lookahead ck_batch_lookahead(const ck_assign_args *args, const ck_batch *batch,
                                              int32_t tiles) {
  enum { LINE_CELLS = CK_CACHE_LINE / sizeof(float), FEW_TILES = 8 };
  const int32_t width = args->operands.kernel->panel_rows;
  const int32_t columns = args->operands.columns;
  if (batch->consecutive && columns < LINE_CELLS)
    return (ck_lookahead){0};
  const int32_t bytes = (int32_t)(sizeof(float) * ck_min(width, LINE_CELLS));
  return (ck_lookahead){
      .count = width,
      .rows_per_tile = (width + tiles - 1) / tiles,
      .columns = columns,
      .bytes_per_line = batch->consecutive && tiles <= FEW_TILES ? (bytes + tiles - 1) / tiles : 0};
}

// Points that lookahead at the rows after those of a panel. Short panels look further ahead.
static inline ck_lookahead ck_lookahead_after(ck_lookahead ahead, const ck_batch *batch,
                                              int32_t panel) {
  enum { MIN_CELLS = 1024 };
  const int64_t width = ahead.count;
  ahead.address = (uintptr_t)batch->cells[panel * width] +
                  sizeof(float) * ck_max(width * ahead.columns, MIN_CELLS);
  ahead.rows = batch->cells + (panel + 1) * width;
  ahead.count = panel + 1 < batch->panels ? ahead.count : 0;
  return ahead;
}

#endif
