// A batch of rows to label, and what the two filters that label one have in common.
#ifndef CK_CPU_BATCH_H
#define CK_CPU_BATCH_H

#include "core/base/base.h"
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
  float margin; // a gap between two scores that rules the higher out, for any row of the batch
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

// The rows after those of a panel, to be prefetched in the course of so many tiles. The processor
// needs no help with consecutive rows that are shorter than a cache line.
static inline ck_lookahead ck_lookahead_after(const ck_assign_args *args, const ck_batch *batch,
                                              int32_t panel, int32_t tiles) {
  const int32_t width = args->operands.kernel->panel_rows;
  const int32_t columns = args->operands.columns;
  if (panel + 1 == batch->panels || (columns < 16 && batch->consecutive))
    return (ck_lookahead){0};
  return (ck_lookahead){batch->cells + (int64_t)(panel + 1) * width, width,
                        (width + tiles - 1) / tiles, columns};
}

#endif
