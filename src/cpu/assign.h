// Assignment and range search. The span is cut into chunks, which threads take in turn. A chunk is
// filtered in batches, and a batch is a few panels.
#ifndef CK_CPU_ASSIGN_H
#define CK_CPU_ASSIGN_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "cpu/assign_args.h"
#include "cpu/assign_int8.h"
#include "cpu/batch.h"
#include "cpu/batch_bounds.h"
#include "cpu/recheck.h"

ck_status ck_cpu_assign(ck_backend *backend, const ck_prepared_rows *rows,
                        const ck_prepared_centres *centres, ck_span span, int32_t *nearest);
ck_status ck_cpu_range_search(ck_backend *backend, const ck_prepared_rows *rows,
                              const ck_prepared_centres *centres, ck_span span,
                              const double *limits, ck_pairs found);

// The rest is shared with yinyang.c and priced_search.c.

// Sets a batch's members up to `groups`, for `count` slots from `first` on and all centres.
void ck_start_batch(const ck_assign_args *args, int64_t first, int64_t count, ck_batch *batch);

// Sets its other members.
void ck_complete_batch(const ck_assign_args *args, ck_batch *batch);

// A row, with a bit for each group that its Yinyang bounds do not rule out.
typedef struct {
  int32_t row;
  uint32_t groups;
} ck_unpruned_row;

// What one thread owns during an assignment or a range search.
typedef struct {
  const ck_assign_args *args;
  int64_t examined;          // pairs of a row and a Yinyang group
  ck_unpruned_row *unpruned; // with initialised bounds, twice as long as a chunk, to sort in
  float *panels;             // for a batch in single precision
  ck_batch_scores *scores;   // NULL without bounds
  ck_int8_labeller *int8;    // or NULL
  ck_recheck_queue recheck;
} ck_assign_thread;

// Processes the slots first, ..., first + count - 1.
typedef void ck_chunk_fn(ck_assign_thread *self, int64_t first, int64_t count);

// Runs `run_chunk` over the span, on at most `max_rows` slots at a time, and finishes the recheck.
// Compressed rows go to sparse/assign.c instead.
ck_status ck_assign_in_chunks(const ck_backend *backend, const ck_assign_args *args,
                              ck_chunk_fn *run_chunk, int64_t max_rows);

// Filters a batch. Each of its rows gets its label, or is queued for the recheck.
void ck_assign_batch(ck_assign_thread *self, ck_batch *batch);

// The ck_chunk_fn that compares rows with all centres. It takes at most CK_BATCH_ROWS slots.
void ck_assign_chunk(ck_assign_thread *self, int64_t first, int64_t count);

#endif
