// A thread's part in a search: its buffers, and the rows that wait for reference distances.
#ifndef CK_CPU_SEARCH_H
#define CK_CPU_SEARCH_H

#include "state.h"

// A task screens this many rows against one slice of the tiles after another, so that a slice is
// read from the second-level cache however many centres there are.
enum { CK_TASK_ROWS = 256 };

typedef struct {
  const ck_cpu *cpu;
  ck_span span;
  int32_t *nearest;        // the result of `assign`, or NULL
  const double *distances; // the limits of `below`
  ck_pairs found;

  float *gathered; // a task's panels, for a span with a list
  float *panel;    // the waiting rows, rounded and exact
  double *exact;
  uint32_t *survivors;
  int32_t waiting;
  int32_t slots[CK_WIDEST_PANEL];
  float limits[CK_WIDEST_PANEL];
} ck_searcher;

// One copy of `like` for each thread, with its buffers.
ck_status ck_searchers_open(ck_arena *arena, ck_searcher like, int32_t threads,
                            ck_searcher **searchers);

// The slice of tiles that starts at `tile`, and ends at `end` if not before.
ck_tiles ck_tile_slice(const ck_cpu *cpu, int32_t tile, int32_t end);

// Has a row compared in double with every centre whose score is within `limit`. Rows wait until
// they fill a panel, or until ck_searchers_finish.
void ck_recheck(ck_searcher *searcher, int64_t slot, float limit);
void ck_searchers_finish(ck_searcher *searchers, int32_t threads);

#endif
