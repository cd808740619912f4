// Runs the filter again on a panel of queued rows, to list their candidates, and keeps the nearest
// of those or the ones within a range.
#include "cpu/recheck.h"

#include "core/base/arena.h"
#include "core/data/span.h"
#include "core/math/topk.h"
#include "cpu/assign_args.h"
#include "cpu/kernels/kernel.h"
#include "cpu/near_pairs.h"
#include "cpu/pairs.h"
#include "cpu/prepared.h"

ck_recheck_queue ck_recheck_open(ck_arena *arena, const ck_assign_args *args) {
  ck_recheck_queue queue = {.args = args};
  queue.panel = ck_panel_open(arena, &args->operands);
  queue.finder = ck_pair_finder_open(arena, &args->operands);
  return queue;
}

// The collector of a range search, whose context is the queue.
static void append_within_limits(void *context, const ck_pair *pairs, int32_t count) {
  const ck_recheck_queue *queue = context;
  ck_pair within[CK_MAX_PANEL_ROWS];
  int64_t kept = 0;
  for (int32_t i = 0; i < count; i++) {
    const int32_t slot = queue->slots[pairs[i].query];
    within[kept] = (ck_pair){slot, pairs[i].id, pairs[i].distance};
    kept += pairs[i].distance < queue->args->limits[slot];
  }
  ck_append_pairs(queue->args->found, within, kept);
}

void ck_keep_nearest(void *nearest, const ck_pair *pairs, int32_t count) {
  for (int32_t i = 0; i < count; i++) {
    ck_pair *own = (ck_pair *)nearest + pairs[i].query;
    if (ck_precedes(pairs[i], *own))
      *own = pairs[i];
  }
}

// The collector of an assignment, and its context.
typedef struct {
  ck_pair nearest[CK_MAX_PANEL_ROWS];
  double *cutoffs;
} nearest_so_far;

static void keep_nearest_of_panel(void *context, const ck_pair *pairs, int32_t count) {
  nearest_so_far *found = context;
  ck_keep_nearest(found->nearest, pairs, count);
  for (int32_t i = 0; i < count; i++)
    found->cutoffs[pairs[i].query] = found->nearest[pairs[i].query].distance;
}

void ck_recheck_flush(ck_recheck_queue *queue) {
  ck_panel *panel = &queue->panel;
  if (panel->count == 0)
    return;
  const ck_assign_args *args = queue->args;
  const int32_t k = args->operands.centres.k;
  nearest_so_far found;
  found.cutoffs = panel->cutoffs;
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++)
    found.nearest[lane] = ck_no_pair();
  const ck_collector collector = args->nearest == NULL
                                     ? (ck_collector){append_within_limits, queue}
                                     : (ck_collector){keep_nearest_of_panel, &found};
  ck_panel_start(&args->operands, panel);
  for (int32_t first = 0, end = 0; first < k; first = end) {
    end = ck_slice_end(&args->operands, first, k);
    ck_find_pairs(&queue->finder, panel, first, end, collector);
  }
  for (int32_t lane = 0; args->nearest != NULL && lane < panel->count; lane++)
    args->nearest[queue->slots[lane]] = found.nearest[lane].id;
  panel->count = 0;
}

void ck_recheck_push(ck_recheck_queue *queue, int64_t slot, float limit) {
  ck_panel *panel = &queue->panel;
  queue->slots[panel->count] = (int32_t)slot;
  panel->rows[panel->count] = (int32_t)ck_span_row(queue->args->span, slot);
  panel->limits[panel->count] = limit;
  if (++panel->count == queue->args->operands.kernel->panel_rows)
    ck_recheck_flush(queue);
}
