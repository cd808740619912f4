// Finds each row's two lowest scores. A row whose second-lowest score is above the limit of
// math/error_bound.h gets its label at once. The others are ambiguous, and go to the recheck.
#include "cpu/assign_single.h"

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cpu/assign_args.h"
#include "cpu/batch.h"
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
  int64_t panel_step; // 0 if each panel is needed only once, so that all use the same cache lines
  uint32_t packed;    // a bit for each panel
} batch_job;

static void reset_top2(ck_top2 *lowest, int32_t width) {
  enum { LANES = 8 }; // which divide every width
  for (int32_t first = 0; first < width; first += LANES) {
    UNROLLED
    for (int32_t lane = 0; lane < LANES; lane++) {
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
    for (int32_t p = 0; p < batch->panels; p++) {
      if ((batch->groups[p] >> group & 1) == 0)
        continue;
      float *panel = job->panels + p * job->panel_step;
      ck_lookahead ahead = {0};
      if ((job->packed >> p & 1) == 0) {
        operands->kernel->pack(batch->cells + (int64_t)p * operands->kernel->panel_rows,
                               operands->columns, panel);
        ahead = ck_lookahead_after(job->args, batch, p, slice.count);
        job->packed |= 1U << p;
      }
      if (tile == range.first)
        reset_top2(&lowest[p], operands->kernel->panel_rows);
      operands->kernel->top2(panel, slice, &ahead, &lowest[p]);
    }
  }
}

// Records a group's lower bounds for one panel, and merges the group's two lowest scores, `own`,
// into those over all groups so far, `all`.
static void merge_group(const ck_yinyang_bounds *bounds, const int32_t *rows,
                        const ck_lower_rule *rules, int32_t count, int32_t group,
                        const ck_top2 *own, ck_top2 *all) {
  for (int32_t lane = 0; lane < count; lane++) {
    const float best = own->best[lane];
    const bool is_best = best < all->best[lane];
    ck_set_lower(bounds, rows[lane], rules[lane], group, best);
    all->second[lane] =
        ck_least(ck_least(all->second[lane], own->second[lane]), is_best ? all->best[lane] : best);
    all->centre[lane] = is_best ? own->centre[lane] : all->centre[lane];
    all->best[lane] = ck_least(best, all->best[lane]);
  }
}

// Labels the batch's ith row if its own error bound leaves one candidate, and queues it for the
// recheck if not. `rule` is NULL without Yinyang bounds.
static void label_or_recheck(const batch_job *job, int32_t i, const ck_lower_rule *rule,
                             const ck_top2 *lowest, int32_t lane) {
  const ck_cpu_operands *operands = &job->args->operands;
  const ck_yinyang_bounds *bounds = job->args->bounds;
  const int32_t slot = job->batch->slots[i];
  const ck_rounded row = operands->rows.rounded[job->batch->rows[i]];
  const int32_t position = (int32_t)lowest->centre[lane];
  const float upper = ck_upper_bound(&operands->centres.filter, row,
                                     operands->centres.rounded[position], lowest->best[lane]);
  const float limit = ck_score_limit(&operands->centres.filter, row, upper);
  if (rule != NULL)
    bounds->upper[slot] = upper;
  if (!(lowest->second[lane] > limit)) {
    ck_recheck_push(job->recheck, slot, limit);
    return;
  }
  job->args->nearest[slot] = ck_centre_at(operands->centres.order, position);
  if (rule != NULL)
    ck_set_lower(bounds, slot, *rule, position / bounds->group_size, lowest->second[lane]);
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

// Most rows pass the batch's margin, which saves computing their own limits. That test does not
// hold for a clamped centre, whose residual is infinite.
static void assign_without_bounds(batch_job *job) {
  const ck_cpu_centres *centres = &job->args->operands.centres;
  const ck_batch *batch = job->batch;
  const int32_t width = job->args->operands.kernel->panel_rows;
  const int32_t *order = centres->order;
  const bool clamped = centres->clamped;
  const float margin = batch->margin;
  int32_t *nearest = job->args->nearest;
  const bool labels_are_positions = batch->consecutive && order == NULL && !clamped;
  ck_top2 panels[CK_BATCH_PANELS];
  filter_group(job, 0, panels);
  const ck_top2 *lowest = panels;
  for (int32_t done = 0; done < batch->count; done += width, lowest++) {
    const int32_t count = (int32_t)ck_min(width, batch->count - done);
    if (labels_are_positions && count == width &&
        write_positions(lowest, width, margin, nearest + batch->slots[done]))
      continue;
    for (int32_t lane = 0; lane < count; lane++) {
      // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is always a tile to score.
      const int32_t position = (int32_t)lowest->centre[lane];
      if (lowest->second[lane] - lowest->best[lane] > margin &&
          (!clamped || centres->rounded[position].residual < INFINITY))
        nearest[batch->slots[done + lane]] = ck_centre_at(order, position);
      else
        label_or_recheck(job, done + lane, NULL, lowest, lane);
    }
  }
}

// Filters one Yinyang group at a time, since each group's lowest score gives its lower bound.
static void assign_with_bounds(batch_job *job) {
  const ck_cpu_operands *operands = &job->args->operands;
  const ck_yinyang_bounds *bounds = job->args->bounds;
  const ck_batch *batch = job->batch;
  const int32_t width = operands->kernel->panel_rows;
  ck_lower_rule rules[CK_BATCH_ROWS];
  ck_top2 lowest[CK_BATCH_PANELS];
  ck_top2 in_group[CK_BATCH_PANELS];
  for (int32_t i = 0; i < batch->count; i++)
    rules[i] = ck_lower_rule_of(&operands->centres.filter, operands->rows.rounded[batch->rows[i]]);
  for (int32_t p = 0; p < batch->panels; p++)
    reset_top2(&lowest[p], width);
  for (int32_t group = 0; group < bounds->groups; group++) {
    filter_group(job, group, in_group);
    for (int32_t p = 0, done = 0; p < batch->panels; p++, done += width)
      if (batch->groups[p] >> group & 1)
        merge_group(bounds, batch->rows + done, rules + done,
                    (int32_t)ck_min(width, batch->count - done), group, &in_group[p], &lowest[p]);
  }
  for (int32_t p = 0, done = 0; p < batch->panels; p++, done += width)
    for (int32_t lane = 0; lane < ck_min(width, batch->count - done); lane++)
      label_or_recheck(job, done + lane, &rules[done + lane], &lowest[p], lane);
}

void ck_assign_in_single(ck_recheck_queue *recheck, const ck_batch *batch, float *panels) {
  const ck_assign_args *args = recheck->args;
  const bool once =
      args->bounds == NULL && ck_group_tiles(args, 0).end <= ck_slice_tiles(&args->operands);
  batch_job job = {args, recheck, batch, NULL, once ? 0 : ck_panel_cells(&args->operands), 0};
  job.panels = panels;
  if (args->bounds == NULL)
    assign_without_bounds(&job);
  else
    assign_with_bounds(&job);
}
