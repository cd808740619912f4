// Settles rows in double. The filter runs again on a panel of them to list the centres that
// survive for any, and each such centre is measured against the whole panel at once. That costs
// little with two survivors, and is a plain vector kernel when every centre survives.
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cpu/assign.h"
#include "cpu/kernels/kernel.h"
#include "cpu/pairs.h"
#include "cpu/row_access.h"
#include "cpu/state.h"

enum { SLICE_BYTES = 128 << 10 };

ck_status ck_searchers_open(ck_arena *arena, ck_searcher like, int32_t threads, int64_t rows,
                            ck_searcher **searchers) {
  const ck_kernel *kernel = like.operands->kernel;
  const int64_t columns = like.operands->rows.matrix.columns;
  const bool primed = like.bounds != NULL && like.bounds->initialised;
  *searchers = ck_arena_alloc(arena, threads, sizeof like);
  for (int32_t t = 0; *searchers != NULL && t < threads; t++) {
    if (primed)
      like.unpruned = ck_arena_alloc(arena, 2 * rows, sizeof(ck_unpruned_row));
    if (primed || (like.span.list != NULL && like.nearest != NULL))
      like.packed = ck_arena_alloc(arena, ck_min(rows, CK_BATCH_ROWS) * columns, sizeof(float));
    like.panel = ck_arena_alloc(arena, kernel->panel_rows * columns, sizeof(float));
    like.exact = ck_arena_alloc(arena, kernel->panel_rows * columns, sizeof(double));
    like.candidates =
        ck_arena_alloc(arena, kernel->tile_centres, CK_SLICE_TILES * sizeof(uint32_t));
    (*searchers)[t] = like;
  }
  return ck_arena_check(arena, like.operands->backend->error);
}

ck_tiles ck_tile_slice(const ck_cpu_operands *operands, int32_t tile, int32_t end) {
  const int32_t width = operands->kernel->tile_centres;
  const int64_t cells = ((int64_t)operands->rows.matrix.columns + 1) * width;
  const int64_t most =
      ck_clamp(SLICE_BYTES / CK_BYTES(operands->centres.tiles, cells), 1, CK_SLICE_TILES);
  return (ck_tiles){operands->centres.tiles + tile * cells, operands->rows.matrix.columns,
                    tile * width, (int32_t)ck_min(most, end - tile)};
}

void ck_pack_exact(const ck_cpu_operands *operands, ck_span span, const int32_t *slots,
                   int32_t count, double *panel) {
  const int64_t columns = operands->rows.matrix.columns;
  const int64_t width = operands->kernel->panel_rows;
  for (int32_t lane = 0; lane < width; lane++) {
    const double *values =
        ck_dense_row(&operands->rows.matrix, ck_span_row(span, slots[lane < count ? lane : 0]), 0);
    for (int64_t j = 0; j < columns; j++)
      panel[j * width + lane] = values[j];
  }
}

static void append_within_limits(const ck_searcher *searcher, int32_t centre, uint32_t lanes,
                                 const double *distances) {
  ck_pair pairs[CK_MAX_PANEL_ROWS];
  int64_t count = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int32_t lane = ck_trailing_zeros(lanes);
    pairs[count] = (ck_pair){searcher->slots[lane], centre, distances[lane]};
    count += distances[lane] < searcher->distances[searcher->slots[lane]];
  }
  ck_append_pairs(searcher->found, pairs, count);
}

static void keep_nearest(const ck_searcher *searcher, int32_t centre, uint32_t lanes,
                         const double *distances, ck_pair *nearest) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int32_t lane = ck_trailing_zeros(lanes);
    const ck_pair pair = {searcher->slots[lane], centre, distances[lane]};
    if (ck_precedes(pair, nearest[lane]))
      nearest[lane] = pair;
  }
}

static void settle(ck_searcher *searcher) {
  const ck_cpu_operands *operands = searcher->operands;
  const ck_kernel *kernel = operands->kernel;
  const int32_t columns = operands->rows.matrix.columns;
  ck_pack_rounded(operands, searcher->span, searcher->slots, searcher->waiting, searcher->panel);
  ck_pack_exact(operands, searcher->span, searcher->slots, searcher->waiting, searcher->exact);
  ck_pair nearest[CK_MAX_PANEL_ROWS];
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++) {
    nearest[lane] = ck_no_pair();
    if (lane >= searcher->waiting)
      searcher->limits[lane] = -INFINITY;
  }
  const int32_t n_tiles = (int32_t)ck_ceil_div(operands->centres.k, kernel->tile_centres);
  for (int32_t tile = 0; tile < n_tiles;) {
    const ck_tiles slice = ck_tile_slice(operands, tile, n_tiles);
    kernel->collect(searcher->panel, slice, searcher->limits, searcher->candidates);
    tile += slice.count;
    const int32_t end = (int32_t)ck_min(operands->centres.k, (int64_t)tile * kernel->tile_centres);
    for (int32_t position = slice.first_centre; position < end; position++) {
      const uint32_t lanes = searcher->candidates[position - slice.first_centre];
      if (lanes == 0)
        continue;
      const int32_t centre = ck_centre_at(operands->centres.order, position);
      double distances[CK_MAX_PANEL_ROWS];
      kernel->distances(searcher->exact, operands->centres.values + (int64_t)centre * columns,
                        columns, distances);
      if (searcher->nearest == NULL)
        append_within_limits(searcher, centre, lanes, distances);
      else
        keep_nearest(searcher, centre, lanes, distances, nearest);
    }
  }
  for (int32_t lane = 0; searcher->nearest != NULL && lane < searcher->waiting; lane++)
    searcher->nearest[searcher->slots[lane]] = nearest[lane].id;
  searcher->waiting = 0;
}

void ck_recheck(ck_searcher *searcher, int64_t slot, float limit) {
  searcher->slots[searcher->waiting] = (int32_t)slot;
  searcher->limits[searcher->waiting] = limit;
  if (++searcher->waiting == searcher->operands->kernel->panel_rows)
    settle(searcher);
}

void ck_searchers_finish(ck_searcher *searchers, int32_t threads) {
  CK_PARALLEL_FOR(threads)
  for (int32_t t = 0; t < threads; t++)
    if (searchers[t].waiting > 0)
      settle(&searchers[t]);
}
