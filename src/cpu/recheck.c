// Compares rows with their candidate centres by the reference distance. The filter runs again on a
// panel of queued rows, to list the centres that are candidates for any of them. Each such centre
// is then measured against the whole panel at once. That costs little with two candidates a row,
// and becomes a plain vectorised double kernel when every centre is a candidate.
#include "cpu/recheck.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cpu/assign_args.h"
#include "cpu/kernels/kernel.h"
#include "cpu/operands.h"
#include "cpu/pairs.h"
#include "cpu/prepared.h"

ck_recheck_queue ck_recheck_open(ck_arena *arena, const ck_assign_args *args) {
  const ck_kernel *kernel = args->operands.kernel;
  const int64_t cells = (int64_t)kernel->panel_rows * args->operands.columns;
  ck_recheck_queue queue = {.args = args};
  queue.rounded = ck_arena_alloc(arena, cells, sizeof(float));
  queue.exact = ck_arena_alloc(arena, cells, sizeof(double));
  queue.candidates = ck_arena_alloc(arena, kernel->tile_centres, CK_SLICE_TILES * sizeof(uint32_t));
  return queue;
}

// For a range search. `lanes` has a bit for each queued row that has `centre` as a candidate.
static void append_within_limits(const ck_recheck_queue *queue, int32_t centre, uint32_t lanes,
                                 const double *distances) {
  ck_pair pairs[CK_MAX_PANEL_ROWS];
  int64_t count = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int32_t lane = ck_trailing_zeros(lanes);
    pairs[count] = (ck_pair){queue->slots[lane], centre, distances[lane]};
    count += distances[lane] < queue->args->limits[queue->slots[lane]];
  }
  ck_append_pairs(queue->args->found, pairs, count);
}

// For an assignment: updates the nearest centre so far of each row in `lanes`.
static void keep_nearest(const ck_recheck_queue *queue, int32_t centre, uint32_t lanes,
                         const double *distances, ck_pair *nearest) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int32_t lane = ck_trailing_zeros(lanes);
    const ck_pair pair = {queue->slots[lane], centre, distances[lane]};
    if (ck_precedes(pair, nearest[lane]))
      nearest[lane] = pair;
  }
}

void ck_recheck_flush(ck_recheck_queue *queue) {
  if (queue->count == 0)
    return;
  const ck_assign_args *args = queue->args;
  const ck_cpu_operands *operands = &args->operands;
  const ck_kernel *kernel = operands->kernel;
  const int32_t columns = operands->columns;
  ck_pack_rounded(operands, args->span, queue->slots, queue->count, queue->rounded);
  ck_pack_exact(operands, args->span, queue->slots, queue->count, queue->exact);
  ck_pair nearest[CK_MAX_PANEL_ROWS];
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++) {
    nearest[lane] = ck_no_pair();
    if (lane >= queue->count)
      queue->limits[lane] = -INFINITY;
  }
  const int32_t n_tiles = (int32_t)ck_ceil_div(operands->centres.k, kernel->tile_centres);
  for (int32_t tile = 0; tile < n_tiles;) {
    const ck_tiles slice = ck_tile_slice(operands, tile, n_tiles);
    kernel->collect(queue->rounded, slice, queue->limits, queue->candidates);
    tile += slice.count;
    const int32_t end = (int32_t)ck_min(operands->centres.k, (int64_t)tile * kernel->tile_centres);
    for (int32_t position = slice.first_centre; position < end; position++) {
      const uint32_t lanes = queue->candidates[position - slice.first_centre];
      if (lanes == 0)
        continue;
      const int32_t centre = ck_centre_at(operands->centres.order, position);
      double distances[CK_MAX_PANEL_ROWS];
      kernel->distances(queue->exact, operands->centres.values + (int64_t)centre * columns, columns,
                        distances);
      if (args->nearest == NULL)
        append_within_limits(queue, centre, lanes, distances);
      else
        keep_nearest(queue, centre, lanes, distances, nearest);
    }
  }
  for (int32_t lane = 0; args->nearest != NULL && lane < queue->count; lane++)
    args->nearest[queue->slots[lane]] = nearest[lane].id;
  queue->count = 0;
}

void ck_recheck_push(ck_recheck_queue *queue, int64_t slot, float limit) {
  queue->slots[queue->count] = (int32_t)slot;
  queue->limits[queue->count] = limit;
  if (++queue->count == queue->args->operands.kernel->panel_rows)
    ck_recheck_flush(queue);
}
