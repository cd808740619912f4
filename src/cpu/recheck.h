// The recheck of dense rows: reference distances to the centres that the filter cannot rule out.
#ifndef CK_CPU_RECHECK_H
#define CK_CPU_RECHECK_H

#include "core/base/arena.h"
#include "core/math/topk.h"
#include "cpu/assign_args.h"
#include "cpu/kernels/kernel.h"
#include "cpu/near_pairs.h"

// One thread's rows that await the recheck. They are rechecked together when they fill a panel.
typedef struct {
  const ck_assign_args *args;
  int32_t slots[CK_MAX_PANEL_ROWS];
  ck_panel panel;
  ck_pair_finder finder;
} ck_recheck_queue;

// An empty queue with its buffers in `arena`, which the caller must check before using the queue.
ck_recheck_queue ck_recheck_open(ck_arena *arena, const ck_assign_args *args);

// Queues a row, whose candidates are the centres with a score of at most `limit`. The result goes
// to args->nearest or args->found, at the latest in ck_recheck_flush().
void ck_recheck_push(ck_recheck_queue *queue, int64_t slot, float limit);

// Rechecks the queued rows, if there are any.
void ck_recheck_flush(ck_recheck_queue *queue);

// A collector that keeps each query's nearest pair. Its context is an array of those, by query.
void ck_keep_nearest(void *nearest, const ck_pair *pairs, int32_t count);

#endif
