// Screens rows against the centres in single precision, and hands the doubtful to the recheck.
#include "search.h"

enum { MOST_PANELS = CK_TASK_ROWS / 8 };

static const float *task_panels(const ck_searcher *searcher, int64_t first, int64_t count) {
  const ck_cpu *cpu = searcher->cpu;
  if (searcher->span.list == NULL)
    return cpu->panels + first * cpu->matrix.columns;
  const int32_t width = cpu->kernel->panel_rows;
  for (int64_t done = 0; done < count; done += width) {
    int32_t slots[CK_WIDEST_PANEL];
    for (int32_t lane = 0; lane < width; lane++)
      slots[lane] = (int32_t)(first + done + lane);
    ck_cpu_pack(cpu, searcher->span, slots, (int32_t)ck_min(width, count - done),
                searcher->gathered + done * cpu->matrix.columns);
  }
  return searcher->gathered;
}

static void decide(ck_searcher *searcher, int64_t slot, const ck_leaders *leaders, int32_t lane) {
  const ck_cpu *cpu = searcher->cpu;
  const ck_rounded row = cpu->rounded_rows[ck_span_row(searcher->span, slot)];
  const int32_t centre = (int32_t)leaders->centre[lane];
  const float upper =
      ck_upper_bound(&cpu->filter, row, cpu->rounded_centres[centre], leaders->best[lane]);
  const float limit = ck_score_limit(&cpu->filter, row, upper);
  if (leaders->second[lane] > limit)
    searcher->nearest[slot] = centre;
  else
    ck_recheck(searcher, slot, limit);
}

static void assign_task(ck_searcher *searcher, int64_t first, int64_t count) {
  const ck_cpu *cpu = searcher->cpu;
  const int32_t width = cpu->kernel->panel_rows;
  const int64_t n_panels = ck_ceil_div(count, width);
  const float *panels = task_panels(searcher, first, count);
  ck_leaders leaders[MOST_PANELS];
  for (int64_t p = 0; p < n_panels; p++)
    for (int32_t lane = 0; lane < width; lane++) {
      leaders[p].best[lane] = leaders[p].second[lane] = CK_PADDING_SCORE;
      leaders[p].centre[lane] = 0;
    }
  const int32_t n_tiles = (int32_t)ck_ceil_div(cpu->k, cpu->kernel->tile_centres);
  for (int32_t tile = 0; tile < n_tiles;) {
    const ck_tiles slice = ck_tile_slice(cpu, tile, n_tiles);
    for (int64_t p = 0; p < n_panels; p++)
      cpu->kernel->screen(panels + p * width * cpu->matrix.columns, slice, &leaders[p]);
    tile += slice.count;
  }
  for (int64_t p = 0; p < n_panels; p++)
    for (int32_t lane = 0; lane < ck_min(width, count - p * width); lane++)
      decide(searcher, first + p * width + lane, &leaders[p], lane);
}

static void below_task(ck_searcher *searcher, int64_t first, int64_t count) {
  const ck_cpu *cpu = searcher->cpu;
  int64_t found = 0;
  CK_OMP(atomic read)
  found = *searcher->found.count;
  for (int64_t slot = first; found <= searcher->found.capacity && slot < first + count; slot++) {
    const ck_rounded row = cpu->rounded_rows[ck_span_row(searcher->span, slot)];
    const float distance = ck_framed_distance(searcher->distances[slot], cpu->frame.scale);
    ck_recheck(searcher, slot, ck_score_limit(&cpu->filter, row, distance));
  }
}

static ck_status search(ck_searcher like, void (*task)(ck_searcher *, int64_t, int64_t)) {
  const ck_cpu *cpu = like.cpu;
  const ck_span span = like.span;
  const int32_t threads =
      ck_cpu_threads(&cpu->base, span.count * (cpu->matrix.columns + 8), 2 + cpu->k / 8.0);
  // Whole panels, in tasks small enough that threads finish together.
  const int64_t rows = ck_min(
      CK_TASK_ROWS, ck_round_up(ck_ceil_div(span.count, 8 * (int64_t)threads), CK_WIDEST_PANEL));
  ck_arena arena = {0};
  ck_searcher *searchers = NULL;
  const ck_status status = ck_searchers_open(&arena, like, threads, &searchers);
  if (status == CK_OK) {
    CK_PARALLEL_TASKS(threads)
    for (int64_t done = 0; done < span.count; done += rows)
      task(&searchers[ck_thread_index()], span.first + done, ck_min(rows, span.count - done));
    ck_searchers_finish(searchers, threads);
  }
  ck_arena_release(&arena);
  return status;
}

ck_status ck_cpu_assign(ck_backend *backend, ck_span span, int32_t *nearest) {
  ck_searcher like = {.cpu = (const ck_cpu *)backend, .span = span};
  like.nearest = nearest;
  return search(like, assign_task);
}

ck_status ck_cpu_below(ck_backend *backend, ck_span span, const double *limits, ck_pairs found) {
  const ck_searcher like = {
      .cpu = (const ck_cpu *)backend, .span = span, .distances = limits, .found = found};
  return search(like, below_task);
}
