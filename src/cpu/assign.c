// Shares the rows of an assignment or a range search among threads, and gives each batch to one of
// the two filters.
#include "cpu/assign.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cpu/assign_args.h"
#include "cpu/assign_int8.h"
#include "cpu/assign_single.h"
#include "cpu/batch.h"
#include "cpu/batch_bounds.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/pairs.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/recheck.h"
#include "cpu/sparse/assign.h"
#include "cpu/state.h"

// The largest square and the largest residual among a batch's rows.
static ck_rounded worst_row(const ck_cpu_operands *operands, const ck_batch *batch) {
  const ck_rounded *rounded = operands->rows.rounded;
  if (batch->consecutive)
    return operands->kernel->worst(rounded + batch->rows[0], batch->count);
  ck_rounded gathered[CK_BATCH_ROWS];
  for (int32_t i = 0; i < batch->count; i++)
    gathered[i] = rounded[batch->rows[i]];
  return operands->kernel->worst(gathered, batch->count);
}

// The batch's margin. A score is ruled out if it is above the best by more than the limit is. That
// difference grows with both norms, both residuals and the score, so it is largest for the worst of
// each. It is then over 2^-20 (|x| + |c|)^2, so doubling it covers its own rounding.
static float safe_margin(const ck_filter *filter, ck_rounded worst) {
  const float score =
      filter->worst.square / 2 + ck_sqrt(worst.square) * ck_sqrt(filter->worst.square);
  const float upper = ck_upper_bound(filter, worst, filter->worst, score);
  return 2 * (ck_score_limit(filter, worst, upper) - score);
}

void ck_complete_batch(const ck_assign_args *args, ck_batch *batch) {
  const ck_cpu_operands *operands = &args->operands;
  const int32_t width = operands->kernel->panel_rows;
  const int32_t count = batch->count;
  const ck_span span = args->span;
  const float *cells = operands->rows.cells;
  const uint32_t columns = (uint32_t)operands->columns;
  batch->panels = (count + width - 1) / width;
  if (span.list == NULL)
    memcpy(batch->rows, batch->slots, (size_t)count * sizeof *batch->rows);
  for (int32_t i = 0; span.list != NULL && i < count; i++)
    batch->rows[i] = span.list[batch->slots[i]];
  CK_OMP(simd)
  for (int32_t i = 0; i < count; i++)
    batch->cells[i] = cells + (uint64_t)(uint32_t)batch->rows[i] * columns;
  for (int32_t i = count; i < batch->panels * width; i++) {
    batch->rows[i] = batch->rows[i - 1];
    batch->cells[i] = batch->cells[i - 1];
  }
  batch->worst = worst_row(operands, batch);
  batch->margin = safe_margin(&operands->centres.filter, batch->worst);
}

void ck_assign_batch(ck_assign_thread *self, ck_batch *batch) {
  const int32_t width = self->args->operands.kernel->panel_rows;
  ck_complete_batch(self->args, batch);
  if (self->int8 == NULL || !ck_assign_in_int8(self->int8, &self->recheck.finder, batch))
    ck_assign_in_single(&self->recheck, batch, self->panels, self->scores);
  if (self->scores == NULL)
    return;
  ck_set_batch_bounds(self->args, batch, self->scores);
  for (int32_t p = 0; p < batch->panels; p++)
    self->examined +=
        __builtin_popcount(batch->groups[p]) * ck_min(width, batch->count - p * width);
}

void ck_start_batch(const ck_assign_args *args, int64_t first, int64_t count, ck_batch *batch) {
  const ck_yinyang_bounds *bounds = args->bounds;
  batch->count = (int32_t)count;
  batch->consecutive = args->span.list == NULL;
  CK_OMP(simd)
  for (int32_t i = 0; i < CK_BATCH_ROWS; i++)
    batch->slots[i] = (int32_t)((uint32_t)first + (uint32_t)i);
  for (int32_t p = 0; p < CK_BATCH_PANELS; p++)
    batch->groups[p] = bounds == NULL ? 1 : (uint32_t)ck_all_groups(bounds);
}

void ck_assign_chunk(ck_assign_thread *self, int64_t first, int64_t count) {
  ck_batch batch;
  ck_start_batch(self->args, first, count, &batch);
  ck_assign_batch(self, &batch);
}

// A range search knows each row's limit beforehand, so every row goes straight to the recheck.
static void range_search_chunk(ck_assign_thread *self, int64_t first, int64_t count) {
  const ck_cpu_operands *operands = &self->args->operands;
  if (ck_pairs_overflow(self->args->found))
    return;
  for (int64_t slot = first; slot < first + count; slot++) {
    const ck_rounded row = operands->rows.rounded[ck_span_row(self->args->span, slot)];
    const float distance = ck_framed_distance(self->args->limits[slot], operands->rows.frame.scale);
    ck_recheck_push(&self->recheck, slot, ck_score_limit(&operands->centres.filter, row, distance));
  }
}

static bool prunes(const ck_assign_args *args) {
  return args->bounds != NULL && args->bounds->initialised;
}

// Allocates a thread's buffers for chunks of `rows` rows. The caller checks the arena.
static ck_assign_thread open_thread(ck_arena *arena, const ck_assign_args *args, int64_t rows) {
  ck_assign_thread self = {.args = args};
  if (prunes(args))
    self.unpruned = ck_arena_alloc(arena, 2 * rows, sizeof(ck_unpruned_row));
  if (args->bounds != NULL)
    self.scores = ck_arena_alloc(
        arena, 1, sizeof *self.scores + (size_t)args->bounds->groups * sizeof *self.scores->rest);
  const int64_t batch_rows = ck_min(rows, CK_BATCH_ROWS);
  const int64_t panels = batch_rows / args->operands.kernel->panel_rows;
  if (args->nearest != NULL)
    self.panels = ck_arena_alloc(arena, panels * ck_panel_cells(&args->operands), sizeof(float));
  if (args->nearest != NULL && args->operands.int8 != NULL)
    self.int8 = ck_int8_labeller_open(arena, args, batch_rows, self.scores);
  self.recheck = ck_recheck_open(arena, args);
  return self;
}

ck_status ck_assign_in_chunks(const ck_backend *backend, const ck_assign_args *args,
                              ck_chunk_fn *run_chunk, int64_t max_rows) {
  const ck_cpu_operands *operands = &args->operands;
  const ck_span span = args->span;
  if (ck_is_compressed(&operands->rows.matrix))
    return ck_sparse_assign(backend, args);
  const int32_t threads =
      ck_cpu_threads(backend, span.count * (operands->columns + 8), 2 + operands->centres.k / 8.0);
  // A chunk is whole panels, and is small enough that the threads finish at about the same time.
  // Longer chunks let bounds prune more, since more rows of each centre then share a panel.
  const int64_t chunks = (prunes(args) ? 2 : 4) * (int64_t)threads;
  const int64_t rows =
      ck_min(max_rows, ck_round_up(ck_ceil_div(span.count, chunks), CK_MAX_PANEL_ROWS));
  ck_arena arena = {0};
  ck_assign_thread *states = ck_arena_alloc(&arena, threads, sizeof *states);
  for (int32_t t = 0; states != NULL && t < threads; t++)
    states[t] = open_thread(&arena, args, rows);
  const ck_status status = ck_arena_check(&arena, backend->error);
  if (status == CK_OK && states != NULL) {
    CK_PARALLEL_DYNAMIC(threads)
    for (int64_t done = 0; done < span.count; done += rows)
      run_chunk(&states[ck_thread_index()], span.first + done, ck_min(rows, span.count - done));
    CK_PARALLEL_FOR(threads)
    for (int32_t t = 0; t < threads; t++) {
      ck_recheck_flush(&states[t].recheck);
      ck_int8_release(operands->int8);
    }
    for (int32_t t = 0; args->bounds != NULL && t < threads; t++)
      *args->bounds->examined += states[t].examined;
  }
  ck_arena_release(&arena);
  return status;
}

ck_status ck_cpu_assign(ck_backend *backend, const ck_prepared_rows *rows,
                        const ck_prepared_centres *centres, ck_span span, int32_t *nearest) {
  ck_assign_args args = {.operands = ck_cpu_operands_of(backend, rows, centres), .span = span};
  args.nearest = nearest;
  return ck_assign_in_chunks(backend, &args, ck_assign_chunk, CK_BATCH_ROWS);
}

ck_status ck_cpu_range_search(ck_backend *backend, const ck_prepared_rows *rows,
                              const ck_prepared_centres *centres, ck_span span,
                              const double *limits, ck_pairs found) {
  const ck_assign_args args = {.operands = ck_cpu_operands_of(backend, rows, centres),
                               .span = span,
                               .limits = limits,
                               .found = found};
  return ck_assign_in_chunks(backend, &args, range_search_chunk, CK_BATCH_ROWS);
}
