// Screens rows against the centres in single precision, and hands the doubtful to the recheck.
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
#include "cpu/kernels/kernel.h"
#include "cpu/pairs.h"
#include "cpu/sparse/sparse.h"
#include "cpu/state.h"

static void reset_top2(ck_top2 *lowest) {
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++) {
    lowest->best[lane] = lowest->second[lane] = CK_PADDING_SCORE;
    lowest->centre[lane] = 0;
  }
}

static const float *batch_panels(const ck_searcher *searcher, const ck_batch *batch) {
  const ck_cpu_operands *operands = searcher->operands;
  const int64_t columns = operands->rows.matrix.columns;
  const int32_t width = operands->kernel->panel_rows;
  if (batch->in_place)
    return operands->rows.panels + batch->slots[0] * columns;
  for (int32_t done = 0; done < batch->count; done += width)
    ck_pack_rounded(operands, searcher->span, batch->slots + done,
                    (int32_t)ck_min(width, batch->count - done), searcher->packed + done * columns);
  return searcher->packed;
}

// Screens the panels that have the group's bit against its tiles.
static void filter_group(const ck_searcher *searcher, const ck_batch *batch, const float *panels,
                         int32_t group, ck_top2 *lowest) {
  const ck_cpu_operands *operands = searcher->operands;
  const int32_t width = operands->kernel->panel_rows;
  const int64_t size =
      searcher->bounds == NULL ? operands->centres.k : searcher->bounds->group_size;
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
      operands->kernel->top2(panels + p * width * operands->rows.matrix.columns, slice, &lowest[p]);
    }
    tile += slice.count;
  }
}

// Records a group's lower bounds for one panel, and folds its leaders into those of all groups.
static void merge_group(const ck_searcher *searcher, const int32_t *rows,
                        const ck_lower_rule *rules, int32_t count, int32_t group,
                        const ck_top2 *own, ck_top2 *all) {
  for (int32_t lane = 0; lane < count; lane++) {
    const float best = own->best[lane];
    const bool is_best = best < all->best[lane];
    ck_set_lower(searcher->bounds, rows[lane], rules[lane], group, best);
    all->second[lane] =
        ck_least(ck_least(all->second[lane], own->second[lane]), is_best ? all->best[lane] : best);
    all->centre[lane] = is_best ? own->centre[lane] : all->centre[lane];
    all->best[lane] = ck_least(best, all->best[lane]);
  }
}

// `rule` is NULL without bounds.
static void label_or_recheck(ck_searcher *searcher, int32_t slot, const ck_lower_rule *rule,
                             const ck_top2 *lowest, int32_t lane) {
  const ck_cpu_operands *operands = searcher->operands;
  const ck_yinyang_bounds *bounds = searcher->bounds;
  const ck_rounded row = operands->rows.rounded[ck_span_row(searcher->span, slot)];
  const int32_t position = (int32_t)lowest->centre[lane];
  const float upper = ck_upper_bound(&operands->centres.filter, row,
                                     operands->centres.rounded[position], lowest->best[lane]);
  const float limit = ck_score_limit(&operands->centres.filter, row, upper);
  if (rule != NULL)
    bounds->upper[slot] = upper;
  if (!(lowest->second[lane] > limit)) {
    ck_recheck(searcher, slot, limit);
    return;
  }
  searcher->nearest[slot] = ck_centre_at(operands->centres.order, position);
  if (rule != NULL)
    ck_set_lower(bounds, slot, *rule, position / bounds->group_size, lowest->second[lane]);
}

// A lead over the second score that is enough for any row of the batch. What `label_or_recheck`
// asks for, the limit less the best score, grows with both norms, both residuals and the score, so
// it is largest for the worst of each. It is then over 2^-20 (|x| + |c|)^2, and doubling covers its
// rounding.
static float safe_margin(const ck_searcher *searcher, const ck_batch *batch) {
  const ck_filter *filter = &searcher->operands->centres.filter;
  ck_rounded worst = {0, 0};
  for (int32_t i = 0; i < batch->count; i++) {
    const ck_rounded row =
        searcher->operands->rows.rounded[ck_span_row(searcher->span, batch->slots[i])];
    worst.square = row.square > worst.square ? row.square : worst.square;
    worst.residual = row.residual > worst.residual ? row.residual : worst.residual;
  }
  const float score =
      filter->worst.square / 2 + ck_sqrt(worst.square) * ck_sqrt(filter->worst.square);
  const float upper = ck_upper_bound(filter, worst, filter->worst, score);
  return 2 * (ck_score_limit(filter, worst, upper) - score);
}

// Most rows need no bound of their own. A clamped centre, whose residual is infinite, gives none.
static void label_without_bounds(ck_searcher *searcher, const ck_batch *batch,
                                 const ck_top2 *lowest) {
  const ck_cpu_operands *operands = searcher->operands;
  const ck_rounded *centres = operands->centres.rounded;
  const int32_t width = operands->kernel->panel_rows;
  const float margin = safe_margin(searcher, batch);
  int32_t *nearest = searcher->nearest;
  for (int32_t done = 0; done < batch->count; done += width, lowest++) {
    const int32_t count = (int32_t)ck_min(width, batch->count - done);
    for (int32_t lane = 0; lane < count; lane++) {
      const int32_t slot = batch->slots[done + lane];
      // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is always a tile to screen.
      const int32_t position = (int32_t)lowest->centre[lane];
      if (lowest->second[lane] - lowest->best[lane] > margin &&
          centres[position].residual < INFINITY)
        nearest[slot] = ck_centre_at(operands->centres.order, position);
      else
        label_or_recheck(searcher, slot, NULL, lowest, lane);
    }
  }
}

static void assign_with_bounds(ck_searcher *searcher, const ck_batch *batch, const float *panels,
                               ck_top2 *lowest) {
  const ck_cpu_operands *operands = searcher->operands;
  const int32_t width = operands->kernel->panel_rows;
  ck_lower_rule rules[CK_BATCH_ROWS];
  ck_top2 in_group[CK_BATCH_PANELS];
  for (int32_t i = 0; i < batch->count; i++)
    rules[i] = ck_lower_rule_of(&operands->centres.filter, operands->rows.rounded[batch->slots[i]]);
  for (int32_t p = 0; p * width < batch->count; p++)
    reset_top2(&lowest[p]);
  for (int32_t group = 0; group < searcher->bounds->groups; group++) {
    filter_group(searcher, batch, panels, group, in_group);
    for (int32_t p = 0, done = 0; done < batch->count; p++, done += width) {
      if ((batch->groups[p] >> group & 1) == 0)
        continue;
      const int32_t count = (int32_t)ck_min(width, batch->count - done);
      merge_group(searcher, batch->slots + done, rules + done, count, group, &in_group[p],
                  &lowest[p]);
      searcher->examined += count;
    }
  }
  for (int32_t p = 0, done = 0; done < batch->count; p++, done += width)
    for (int32_t lane = 0; lane < ck_min(width, batch->count - done); lane++)
      label_or_recheck(searcher, batch->slots[done + lane], &rules[done + lane], &lowest[p], lane);
}

void ck_assign_batch(ck_searcher *searcher, const ck_batch *batch) {
  const float *panels = batch_panels(searcher, batch);
  ck_top2 lowest[CK_BATCH_PANELS];
  if (searcher->bounds != NULL) {
    assign_with_bounds(searcher, batch, panels, lowest);
    return;
  }
  filter_group(searcher, batch, panels, 0, lowest);
  label_without_bounds(searcher, batch, lowest);
}

void ck_assign_chunk(ck_searcher *searcher, int64_t first, int64_t count) {
  ck_batch batch = {.count = (int32_t)count, .in_place = searcher->span.list == NULL};
  for (int32_t i = 0; i < batch.count; i++)
    batch.slots[i] = (int32_t)first + i;
  memset(batch.groups, -1, sizeof batch.groups);
  ck_assign_batch(searcher, &batch);
}

static void range_search_chunk(ck_searcher *searcher, int64_t first, int64_t count) {
  const ck_cpu_operands *operands = searcher->operands;
  if (ck_pairs_overflow(searcher->found))
    return;
  for (int64_t slot = first; slot < first + count; slot++) {
    const ck_rounded row = operands->rows.rounded[ck_span_row(searcher->span, slot)];
    const float distance =
        ck_framed_distance(searcher->distances[slot], operands->rows.frame.scale);
    ck_recheck(searcher, slot, ck_score_limit(&operands->centres.filter, row, distance));
  }
}

ck_status ck_assign_in_chunks(ck_searcher like, ck_chunk_fn *run_chunk, int64_t max_rows) {
  const ck_cpu_operands *operands = like.operands;
  const ck_span span = like.span;
  if (ck_is_compressed(&operands->rows.matrix))
    return ck_sparse_assign(&like);
  const int32_t threads =
      ck_cpu_threads(operands->backend, span.count * (operands->rows.matrix.columns + 8),
                     2 + operands->centres.k / 8.0);
  // Whole panels, in tasks small enough that threads finish together.
  const int64_t rows = ck_min(
      max_rows, ck_round_up(ck_ceil_div(span.count, 4 * (int64_t)threads), CK_MAX_PANEL_ROWS));
  ck_arena arena = {0};
  ck_searcher *searchers = NULL;
  const ck_status status = ck_searchers_open(&arena, like, threads, rows, &searchers);
  if (status == CK_OK) {
    CK_PARALLEL_DYNAMIC(threads)
    for (int64_t done = 0; done < span.count; done += rows)
      run_chunk(&searchers[ck_thread_index()], span.first + done, ck_min(rows, span.count - done));
    ck_searchers_finish(searchers, threads);
    for (int32_t t = 0; like.bounds != NULL && t < threads; t++)
      *like.bounds->examined += searchers[t].examined;
  }
  ck_arena_release(&arena);
  return status;
}

ck_status ck_cpu_assign(ck_backend *backend, const ck_prepared_rows *rows,
                        const ck_prepared_centres *centres, ck_span span, int32_t *nearest) {
  const ck_cpu_operands operands = ck_cpu_operands_of(backend, rows, centres);
  ck_searcher like = {.operands = &operands, .span = span};
  like.nearest = nearest;
  return ck_assign_in_chunks(like, ck_assign_chunk, CK_BATCH_ROWS);
}

ck_status ck_cpu_range_search(ck_backend *backend, const ck_prepared_rows *rows,
                              const ck_prepared_centres *centres, ck_span span,
                              const double *limits, ck_pairs found) {
  const ck_cpu_operands operands = ck_cpu_operands_of(backend, rows, centres);
  const ck_searcher like = {
      .operands = &operands, .span = span, .distances = limits, .found = found};
  return ck_assign_in_chunks(like, range_search_chunk, CK_BATCH_ROWS);
}
