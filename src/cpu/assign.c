// Filters dense rows against the centres in single precision. A row whose second-lowest score is
// above the limit of math/error_bound.h gets its label at once. The others are ambiguous, and go to
// the recheck.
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
#include "cpu/kernels/kernel.h"
#include "cpu/operands.h"
#include "cpu/pairs.h"
#include "cpu/prepared.h"
#include "cpu/recheck.h"
#include "cpu/sparse/assign.h"
#include "cpu/state.h"

static void reset_top2(ck_top2 *lowest) {
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++) {
    lowest->best[lane] = lowest->second[lane] = CK_PADDING_SCORE;
    lowest->centre[lane] = 0;
  }
}

// The batch's rounded rows as consecutive panels: the stored ones, or else freshly packed ones.
static const float *batch_panels(const ck_assign_thread *self, const ck_batch *batch) {
  const ck_cpu_operands *operands = &self->args->operands;
  const int64_t columns = operands->columns;
  const int32_t width = operands->kernel->panel_rows;
  if (batch->in_place)
    return operands->rows.panels + batch->slots[0] * columns;
  for (int32_t done = 0; done < batch->count; done += width)
    ck_pack_rounded(operands, self->args->span, batch->slots + done,
                    (int32_t)ck_min(width, batch->count - done), self->packed + done * columns);
  return self->packed;
}

// Finds the two lowest scores among one group's centres, for each panel that examines the group.
static void filter_group(const ck_assign_thread *self, const ck_batch *batch, const float *panels,
                         int32_t group, ck_top2 *lowest) {
  const ck_cpu_operands *operands = &self->args->operands;
  const int32_t width = operands->kernel->panel_rows;
  const int64_t size =
      self->args->bounds == NULL ? operands->centres.k : self->args->bounds->group_size;
  const int32_t end = (int32_t)ck_ceil_div(ck_min(operands->centres.k, (group + 1) * size),
                                           operands->kernel->tile_centres);
  const int32_t first = (int32_t)(group * size / operands->kernel->tile_centres);
  for (int32_t tile = first; tile < end;) {
    const ck_tiles slice = ck_tile_slice(operands, tile, end);
    for (int64_t p = 0; p * width < batch->count; p++) {
      if ((batch->groups[p] >> group & 1) == 0)
        continue;
      if (tile == first)
        reset_top2(&lowest[p]);
      operands->kernel->top2(panels + p * width * operands->columns, slice, &lowest[p]);
    }
    tile += slice.count;
  }
}

// Records a group's lower bounds for one panel, and merges the group's two lowest scores, `own`,
// into those over all groups so far, `all`.
static void merge_group(const ck_assign_thread *self, const int32_t *rows,
                        const ck_lower_rule *rules, int32_t count, int32_t group,
                        const ck_top2 *own, ck_top2 *all) {
  for (int32_t lane = 0; lane < count; lane++) {
    const float best = own->best[lane];
    const bool is_best = best < all->best[lane];
    ck_set_lower(self->args->bounds, rows[lane], rules[lane], group, best);
    all->second[lane] =
        ck_least(ck_least(all->second[lane], own->second[lane]), is_best ? all->best[lane] : best);
    all->centre[lane] = is_best ? own->centre[lane] : all->centre[lane];
    all->best[lane] = ck_least(best, all->best[lane]);
  }
}

// Labels a row if its own error bound leaves one candidate, and queues it for the recheck if not.
// `rule` is NULL without Yinyang bounds.
static void label_or_recheck(ck_assign_thread *self, int32_t slot, const ck_lower_rule *rule,
                             const ck_top2 *lowest, int32_t lane) {
  const ck_cpu_operands *operands = &self->args->operands;
  const ck_yinyang_bounds *bounds = self->args->bounds;
  const ck_rounded row = operands->rows.rounded[ck_span_row(self->args->span, slot)];
  const int32_t position = (int32_t)lowest->centre[lane];
  const float upper = ck_upper_bound(&operands->centres.filter, row,
                                     operands->centres.rounded[position], lowest->best[lane]);
  const float limit = ck_score_limit(&operands->centres.filter, row, upper);
  if (rule != NULL)
    bounds->upper[slot] = upper;
  if (!(lowest->second[lane] > limit)) {
    ck_recheck_push(&self->recheck, slot, limit);
    return;
  }
  self->args->nearest[slot] = ck_centre_at(operands->centres.order, position);
  if (rule != NULL)
    ck_set_lower(bounds, slot, *rule, position / bounds->group_size, lowest->second[lane]);
}

// A gap between the two lowest scores that proves the label of any row in the batch.
// label_or_recheck() needs a gap above the limit less the best score. That difference grows with
// both norms, both residuals and the score, so it is largest for the worst of each. It is then over
// 2^-20 (|x| + |c|)^2, so doubling it covers its own rounding.
static float safe_margin(const ck_assign_thread *self, const ck_batch *batch) {
  const ck_filter *filter = &self->args->operands.centres.filter;
  ck_rounded worst = {0, 0};
  for (int32_t i = 0; i < batch->count; i++) {
    const ck_rounded row =
        self->args->operands.rows.rounded[ck_span_row(self->args->span, batch->slots[i])];
    worst.square = row.square > worst.square ? row.square : worst.square;
    worst.residual = row.residual > worst.residual ? row.residual : worst.residual;
  }
  const float score =
      filter->worst.square / 2 + ck_sqrt(worst.square) * ck_sqrt(filter->worst.square);
  const float upper = ck_upper_bound(filter, worst, filter->worst, score);
  return 2 * (ck_score_limit(filter, worst, upper) - score);
}

// Labels a batch that has no Yinyang bounds. Most rows pass safe_margin(), which saves computing
// their own limits. That test does not hold for a clamped centre, whose residual is infinite.
static void label_without_bounds(ck_assign_thread *self, const ck_batch *batch,
                                 const ck_top2 *lowest) {
  const ck_cpu_operands *operands = &self->args->operands;
  const ck_rounded *centres = operands->centres.rounded;
  const int32_t width = operands->kernel->panel_rows;
  const float margin = safe_margin(self, batch);
  int32_t *nearest = self->args->nearest;
  for (int32_t done = 0; done < batch->count; done += width, lowest++) {
    const int32_t count = (int32_t)ck_min(width, batch->count - done);
    for (int32_t lane = 0; lane < count; lane++) {
      const int32_t slot = batch->slots[done + lane];
      // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is always a tile to score.
      const int32_t position = (int32_t)lowest->centre[lane];
      if (lowest->second[lane] - lowest->best[lane] > margin &&
          centres[position].residual < INFINITY)
        nearest[slot] = ck_centre_at(operands->centres.order, position);
      else
        label_or_recheck(self, slot, NULL, lowest, lane);
    }
  }
}

// Filters one Yinyang group at a time, since each group's lowest score gives its lower bound.
static void assign_with_bounds(ck_assign_thread *self, const ck_batch *batch, const float *panels,
                               ck_top2 *lowest) {
  const ck_cpu_operands *operands = &self->args->operands;
  const int32_t width = operands->kernel->panel_rows;
  ck_lower_rule rules[CK_BATCH_ROWS];
  ck_top2 in_group[CK_BATCH_PANELS];
  for (int32_t i = 0; i < batch->count; i++)
    rules[i] = ck_lower_rule_of(&operands->centres.filter, operands->rows.rounded[batch->slots[i]]);
  for (int32_t p = 0; p * width < batch->count; p++)
    reset_top2(&lowest[p]);
  for (int32_t group = 0; group < self->args->bounds->groups; group++) {
    filter_group(self, batch, panels, group, in_group);
    for (int32_t p = 0, done = 0; done < batch->count; p++, done += width) {
      if ((batch->groups[p] >> group & 1) == 0)
        continue;
      const int32_t count = (int32_t)ck_min(width, batch->count - done);
      merge_group(self, batch->slots + done, rules + done, count, group, &in_group[p], &lowest[p]);
      self->examined += count;
    }
  }
  for (int32_t p = 0, done = 0; done < batch->count; p++, done += width)
    for (int32_t lane = 0; lane < ck_min(width, batch->count - done); lane++)
      label_or_recheck(self, batch->slots[done + lane], &rules[done + lane], &lowest[p], lane);
}

void ck_assign_batch(ck_assign_thread *self, const ck_batch *batch) {
  const float *panels = batch_panels(self, batch);
  ck_top2 lowest[CK_BATCH_PANELS];
  if (self->args->bounds != NULL) {
    assign_with_bounds(self, batch, panels, lowest);
    return;
  }
  filter_group(self, batch, panels, 0, lowest);
  label_without_bounds(self, batch, lowest);
}

void ck_assign_chunk(ck_assign_thread *self, int64_t first, int64_t count) {
  ck_batch batch = {.count = (int32_t)count, .in_place = self->args->span.list == NULL};
  for (int32_t i = 0; i < batch.count; i++)
    batch.slots[i] = (int32_t)first + i;
  memset(batch.groups, -1, sizeof batch.groups);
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

// Allocates a thread's buffers for chunks of `rows` rows. The caller checks the arena.
static ck_assign_thread open_thread(ck_arena *arena, const ck_assign_args *args, int64_t rows) {
  const bool prunes = args->bounds != NULL && args->bounds->initialised;
  ck_assign_thread self = {.args = args};
  if (prunes)
    self.unpruned = ck_arena_alloc(arena, 2 * rows, sizeof(ck_unpruned_row));
  if (prunes || (args->span.list != NULL && args->nearest != NULL))
    self.packed =
        ck_arena_alloc(arena, ck_min(rows, CK_BATCH_ROWS) * args->operands.columns, sizeof(float));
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
  const int64_t rows = ck_min(
      max_rows, ck_round_up(ck_ceil_div(span.count, 4 * (int64_t)threads), CK_MAX_PANEL_ROWS));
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
    for (int32_t t = 0; t < threads; t++)
      ck_recheck_flush(&states[t].recheck);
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
