// Finds the pairs of a row and a centre whose score is within the row's limit, with their reference
// distances. The recheck, a range search and a search for neighbours differ in what they keep.
#ifndef CK_CPU_NEAR_PAIRS_H
#define CK_CPU_NEAR_PAIRS_H

#include "core/base/arena.h"
#include "core/math/topk.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/prepared.h"

// A panel's rows with their limits. Each of its three forms is packed when it is first needed.
typedef struct {
  int32_t count;
  int32_t rows[CK_MAX_PANEL_ROWS];
  float limits[CK_MAX_PANEL_ROWS]; // on each row's scores
  // No pair at a greater reference distance is wanted. A collector may lower these as it goes.
  double cutoffs[CK_MAX_PANEL_ROWS];
  const float *cells[CK_MAX_PANEL_ROWS];
  bool has_int8;
  bool has_single;
  bool has_exact;
  ck_int8_panel int8;
  float *int8_cells; // what `int8` is packed into
  float *single;
  double *exact;
} ck_panel;

// One thread's buffers.
typedef struct {
  const ck_cpu_operands *operands;
  ck_survivor *survivors; // of one slice
  float *scratch;         // for packing an 8-bit panel
  double *copies;         // of the rows and centres that their matrices do not hold as doubles
  double *panel_copy;     // of a panel's rows, or NULL if their matrix holds them as doubles
  int64_t work;           // so far, in terms of the filter in single precision
  // The pairs that await their reference distances.
  int32_t waiting;
  ck_pair pairs[CK_PAIRS_AT_ONCE];
  int32_t rows[CK_PAIRS_AT_ONCE];
  ck_matrix matrix; // in which those are numbered: that of the operands, or `panel_copy`
} ck_pair_finder;

// Takes pairs with their reference distances. Their `id` is the centre, not its position.
typedef struct {
  void (*take)(void *context, const ck_pair *pairs, int32_t count);
  void *context;
} ck_collector;

// These allocate in `arena`, which the caller must check before using them.
ck_panel ck_panel_open(ck_arena *arena, const ck_cpu_operands *operands);
ck_pair_finder ck_pair_finder_open(ck_arena *arena, const ck_cpu_operands *operands);

// Call this after setting a panel's `count`, which must be positive, and so many rows and limits.
// The cutoffs start infinite.
void ck_panel_start(const ck_cpu_operands *operands, ck_panel *panel);

// The reference distances from each of a panel's rows to one point.
void ck_panel_distances(ck_pair_finder *finder, ck_panel *panel, const double *point,
                        double *distances);

// The end of the slice that begins with the position `first`, or `end` if that is sooner.
int32_t ck_slice_end(const ck_cpu_operands *operands, int32_t first, int32_t end);

// Finds a panel's pairs among the positions of one slice. Their `query` is the row's lane.
void ck_find_pairs(ck_pair_finder *finder, ck_panel *panel, int32_t first, int32_t end,
                   ck_collector collector);

// Queues one pair for its reference distance. The collector gets it, with `query` as given, at the
// latest in ck_flush_pairs(), and must be the same until then.
void ck_queue_pair(ck_pair_finder *finder, int32_t query, int32_t row, int32_t position,
                   ck_collector collector);
void ck_flush_pairs(ck_pair_finder *finder, ck_collector collector);

#endif
