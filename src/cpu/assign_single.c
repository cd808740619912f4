// Finds each row's two lowest scores. A row whose second-lowest score is above the limit of
// math/error_bound.h gets its label at once. The others are ambiguous, and go to the recheck.
#include "cpu/assign_single.h"

#include "core/base/base.h"
#include "core/base/host.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cpu/assign_args.h"
#include "cpu/batch.h"
#include "cpu/batch_bounds.h"
#include "cpu/kernels/kernel.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/recheck.h"

#include <string.h>

typedef struct {
  const ck_assign_args *args;
  ck_recheck_queue *recheck;
  const ck_batch *batch;
  float *panels;
  int64_t panel_stride; // 0 if each panel is needed only once, so that all use the same cache lines
  uint32_t packed;      // a bit for each panel
} batch_job;

static void reset_top2(ck_top2 *lowest, int32_t width) {
  for (int32_t first = 0; first < width; first += CK_MIN_PANEL_ROWS) {
    UNROLLED
    for (int32_t lane = 0; lane < CK_MIN_PANEL_ROWS; lane++) {
      lowest->best[first + lane] = lowest->second[first + lane] = CK_PADDING_SCORE;
      lowest->centre[first + lane] = 0;
    }
  }
}

// Finds the two lowest scores among one group's centres, for each panel that examines the group.
static void filter_group(batch_job *job, int32_t group, ck_top2 *lowest) {
  const ck_cpu_operands *operands = &job->args->operands;
  const ck_batch *batch = job->batch;
  const ck_tile_range range = ck_group_tiles(job->args, group);
  const int32_t most = ck_slice_tiles(operands);
  for (int32_t tile = range.first; tile < range.end; tile += most) {
    const ck_tiles slice = ck_tiles_of(operands, tile, (int32_t)ck_min(tile + most, range.end));
    const ck_lookahead lookahead = ck_batch_lookahead(job->args, batch, slice.count);
    for (int32_t p = 0; p < batch->panels; p++) {
      if ((batch->groups[p] >> group & 1) == 0)
        continue;
      float *panel = job->panels + p * job->panel_stride;
      ck_lookahead ahead = {0};
      if ((job->packed >> p & 1) == 0) {
        operands->kernel->pack(batch->cells + (int64_t)p * operands->kernel->panel_rows,
                               operands->columns, panel);
        ahead = ck_lookahead_after(lookahead, batch, p);
        job->packed |= 1U << p;
      }
      if (tile == range.first)
        reset_top2(&lowest[p], operands->kernel->panel_rows);
      operands->kernel->top2(panel, slice, &ahead, &lowest[p]);
    }
  }
}

// Merges a group's two lowest scores, `own`, into those over all groups so far, `all`.
static void merge_group(const ck_top2 *own, int32_t width, ck_top2 *all) {
  CK_OMP(simd)
  for (int32_t lane = 0; lane < width; lane++) {
    // NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): both have been reset.
    const float best = own->best[lane];
    const float earlier = all->best[lane];
    // NOLINTEND(clang-analyzer-core.uninitialized.Assign)
    const float centre = own->centre[lane];
    const float earlier_centre = all->centre[lane];
    all->second[lane] =
        ck_least(ck_least(all->second[lane], own->second[lane]), best < earlier ? earlier : best);
    all->centre[lane] = best < earlier ? centre : earlier_centre;
    all->best[lane] = ck_least(best, earlier);
  }
}

// Whether a row passes the batch's margin, which saves computing its own limit. That test does not
// hold for a clamped centre, whose residual is infinite.
static inline bool is_clear(const ck_cpu_centres *centres, float margin, const ck_top2 *lowest,
                            int32_t lane) {
  // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): there is always a tile.
  return lowest->second[lane] - lowest->best[lane] > margin &&
         (!centres->clamped || centres->rounded[(int32_t)lowest->centre[lane]].residual < INFINITY);
}

// Labels the batch's ith row if its own error bound leaves one candidate, and queues it for the
// recheck if not. Returns whether it has its label.
static bool label_or_recheck(const batch_job *job, int32_t i, const ck_top2 *lowest, int32_t lane) {
  const ck_cpu_operands *operands = &job->args->operands;
  const ck_yinyang_bounds *bounds = job->args->bounds;
  const int32_t slot = job->batch->slots[i];
  const ck_rounded row = operands->rows.rounded[job->batch->rows[i]];
  const int32_t position = (int32_t)lowest->centre[lane];
  const float upper = ck_upper_bound(&operands->centres.filter, row,
                                     operands->centres.rounded[position], lowest->best[lane]);
  const float limit = ck_score_limit(&operands->centres.filter, row, upper);
  if (bounds != NULL)
    bounds->upper[slot] = upper;
  const bool decided = lowest->second[lane] > limit;
  if (decided)
    job->args->nearest[slot] = ck_centre_at(operands->centres.order, position);
  else
    ck_recheck_push(job->recheck, slot, limit);
  return decided;
}

// Writes the position of each lane's best score, and returns whether all pass the margin.
static bool write_positions(const ck_top2 *lowest, int32_t width, float margin, int32_t *to) {
  typedef float floats __attribute__((vector_size(16)));
  typedef int32_t ints __attribute__((vector_size(16)));
  ints passed = {-1, -1, -1, -1};
  for (int32_t lane = 0; lane < width; lane += 4) {
    floats best;
    floats second;
    floats centre;
    memcpy(&best, lowest->best + lane, sizeof best);
    memcpy(&second, lowest->second + lane, sizeof second);
    memcpy(&centre, lowest->centre + lane, sizeof centre);
    const ints positions = __builtin_convertvector(centre, ints);
    memcpy(to + lane, &positions, sizeof positions);
    passed &= second - best > margin;
  }
  return (passed[0] & passed[1] & passed[2] & passed[3]) != 0;
}

static void assign_without_bounds(batch_job *job) {
  const ck_cpu_centres *centres = &job->args->operands.centres;
  const ck_batch *batch = job->batch;
  const int32_t width = job->args->operands.kernel->panel_rows;
  const int32_t *order = centres->order;
  const float margin = batch->margin;
  int32_t *nearest = job->args->nearest;
  const bool labels_are_positions = batch->consecutive && order == NULL && !centres->clamped;
  ck_top2 panels[CK_BATCH_PANELS];
  filter_group(job, 0, panels);
  const ck_top2 *lowest = panels;
  for (int32_t done = 0; done < batch->count; done += width, lowest++) {
    const int32_t count = (int32_t)ck_min(width, batch->count - done);
    if (labels_are_positions && count == width &&
        write_positions(lowest, width, margin, nearest + batch->slots[done]))
      continue;
    for (int32_t lane = 0; lane < count; lane++) {
      if (is_clear(centres, margin, lowest, lane))
        nearest[batch->slots[done + lane]] = ck_centre_at(order, (int32_t)lowest->centre[lane]);
      else
        (void)label_or_recheck(job, done + lane, lowest, lane);
    }
  }
}

// Filters one Yinyang group at a time, since each group's lowest score gives its lower bound.
static void filter_groups(batch_job *job, ck_top2 *lowest, ck_batch_scores *scores) {
  const ck_batch *batch = job->batch;
  const int32_t width = job->args->operands.kernel->panel_rows;
  ck_top2 in_group[CK_BATCH_PANELS];
  for (int32_t p = 0; p < batch->panels; p++)
    reset_top2(&lowest[p], width);
  for (int32_t group = 0; group < job->args->bounds->groups; group++) {
    filter_group(job, group, in_group);
    for (int64_t p = 0; p < batch->panels; p++) {
      if ((batch->groups[p] >> group & 1) == 0)
        continue;
      memcpy(scores->rest[group] + p * width, in_group[p].best, (size_t)width * sizeof(float));
      merge_group(&in_group[p], width, &lowest[p]);
    }
  }
}

// Once a row has its label, the second-lowest score bounds the rest of its centre's group.
static void assign_with_bounds(batch_job *job, ck_batch_scores *scores) {
  const ck_cpu_centres *centres = &job->args->operands.centres;
  const ck_batch *batch = job->batch;
  const int32_t width = job->args->operands.kernel->panel_rows;
  const int32_t group_size = job->args->bounds->group_size;
  ck_top2 panels[CK_BATCH_PANELS];
  filter_groups(job, panels, scores);
  const ck_top2 *lowest = panels;
  for (int32_t i = 0; i < batch->count; lowest++)
    for (int32_t lane = 0; lane < width && i < batch->count; lane++, i++) {
      const bool clear = is_clear(centres, batch->margin, lowest, lane);
      const int32_t position = (int32_t)lowest->centre[lane];
      scores->clear[i] = clear;
      scores->best[i] = lowest->best[lane];
      if (clear)
        job->args->nearest[batch->slots[i]] = ck_centre_at(centres->order, position);
      if (clear || label_or_recheck(job, i, lowest, lane))
        scores->rest[position / group_size][i] = lowest->second[lane];
    }
}

static batch_job job_for(const ck_assign_args *args, const ck_batch *batch, float *panels) {
  const bool once =
      args->bounds == NULL && ck_group_tiles(args, 0).end <= ck_slice_tiles(&args->operands);
  batch_job job = {args, NULL, batch, NULL, once ? 0 : ck_panel_cells(&args->operands), 0};
  job.panels = panels;
  return job;
}

void ck_find_lowest_scores(const ck_assign_args *args, const ck_batch *batch, float *panels,
                           ck_top2 *lowest) {
  batch_job job = job_for(args, batch, panels);
  filter_group(&job, 0, lowest);
}

void ck_assign_in_single(ck_recheck_queue *recheck, const ck_batch *batch, float *panels,
                         ck_batch_scores *scores) {
  batch_job job = job_for(recheck->args, batch, panels);
  job.recheck = recheck;
  if (recheck->args->bounds == NULL)
    assign_without_bounds(&job);
  else
    assign_with_bounds(&job, scores);
}
