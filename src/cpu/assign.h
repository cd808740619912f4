// A thread's part in a search: its buffers, and the rows that wait for reference distances.
#ifndef CK_CPU_ASSIGN_H
#define CK_CPU_ASSIGN_H

#include "core/base/arena.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "core/math/yinyang.h"
#include "cpu/kernels/kernel.h"
#include "cpu/state.h"

// A batch of this many rows is screened against one slice of the tiles after another, so that a
// slice is read from the second-level cache however many centres there are.
enum { CK_BATCH_ROWS = 256, CK_BATCH_PANELS = CK_BATCH_ROWS / 8, CK_SLICE_TILES = 256 };

typedef struct {
  int32_t count;
  bool in_place; // the slots are consecutive rows, from the start of a stored panel
  int32_t slots[CK_BATCH_ROWS];
  uint32_t groups[CK_BATCH_PANELS]; // that each panel examines
} ck_batch;

// A row, and the groups that its bounds leave in doubt.
typedef struct {
  int32_t row;
  uint32_t groups;
} ck_unpruned_row;

typedef struct {
  const ck_cpu_operands *operands;
  ck_span span;
  int32_t *nearest;        // the result of `assign`, or NULL
  const double *distances; // the limits of `below`
  ck_pairs found;
  const ck_yinyang_bounds *bounds; // or NULL
  int64_t examined;

  ck_unpruned_row *unpruned; // twice a task's rows, for primed bounds
  float *packed;             // a batch's panels, unless they are in place
  float *panel;              // the waiting rows, rounded and exact
  double *exact;
  uint32_t *candidates;
  int32_t waiting;
  int32_t slots[CK_MAX_PANEL_ROWS];
  float limits[CK_MAX_PANEL_ROWS];
} ck_searcher;

// Shares the span among threads in tasks of at most `max_rows` slots.
typedef void ck_chunk_fn(ck_searcher *searcher, int64_t first, int64_t count);
ck_status ck_assign_in_chunks(ck_searcher like, ck_chunk_fn *run_chunk, int64_t max_rows);

// Label a batch, or up to a batch's worth of slots against all centres.
void ck_assign_batch(ck_searcher *searcher, const ck_batch *batch);
ck_chunk_fn ck_assign_chunk;

// One copy of `like` for each thread, with buffers for tasks of `rows` rows.
ck_status ck_searchers_open(ck_arena *arena, ck_searcher like, int32_t threads, int64_t rows,
                            ck_searcher **searchers);

// The slice of tiles that starts at `tile`, and ends at `end` if not before.
ck_tiles ck_tile_slice(const ck_cpu_operands *operands, int32_t tile, int32_t end);

// As ck_pack_rounded, but in double and as they are. Other lanes repeat the first.
void ck_pack_exact(const ck_cpu_operands *operands, ck_span span, const int32_t *slots,
                   int32_t count, double *panel);

// Has a row compared in double with every centre whose score is within `limit`. Rows wait until
// they fill a panel, or until ck_searchers_finish.
void ck_recheck(ck_searcher *searcher, int64_t slot, float limit);
void ck_searchers_finish(ck_searcher *searchers, int32_t threads);

#endif
