// The 8-bit filter leaves most rows a few survivors, so it lists them in its one pass over the
// centres. It stores a panel's scores against a slice, takes each row's limit from its best score
// so far, and reads the scores again. A row with one survivor has its label. The others' survivors
// get scores in single precision, and those still within the limit get reference distances.
#include "cpu/assign_int8.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cpu/assign_args.h"
#include "cpu/batch.h"
#include "cpu/batch_bounds.h"
#include "cpu/int8_policy.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/near_pairs.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/recheck.h"
#include "cpu/yinyang_sizes.h"

#include <math.h>
#include <string.h>

enum { MAX_CANDIDATES_PER_ROW = 48 };

// A survivor for one row, by its index in the batch.
typedef struct {
  int16_t index;
  int16_t group;
  int32_t position;
  float score;      // a lower bound from the 8-bit filter, until it has one in single precision
  int32_t previous; // the same row's candidate before this one, or -1
} candidate;

// A row's two lowest scores in single precision, and the last of its candidates that have one.
typedef struct {
  float best;
  float second;
  int32_t position; // of the best
  int32_t last;
} row_result;

struct ck_int8_labeller {
  const ck_assign_args *args;
  int32_t slice_tiles;
  bool one_slice;
  ck_int8_panel *panels;
  float *packed;               // the panels' cells, unless they are stored
  int64_t panel_stride;        // in `packed`
  float *scores;               // of one panel against one slice
  ck_tile_survivors *found;    // among those scores
  ck_batch_scores *for_bounds; // or NULL
  candidate *candidates;
  int64_t capacity;

  // The current batch.
  const ck_batch *batch;
  int64_t count; // of candidates
  int64_t most;  // candidates that are still cheaper than the filter in single precision
  float upper[CK_BATCH_ROWS]; // on each row's best score
  row_result results[CK_BATCH_ROWS];
  int32_t undecided[CK_BATCH_ROWS]; // the indices of the rows that have candidates
  int32_t n_undecided;
  const float *to_prefetch[CK_MAX_PANEL_ROWS]; // the undecided rows of the last panel
  int32_t n_to_prefetch;
};

ck_int8_labeller *ck_int8_labeller_open(ck_arena *arena, const ck_assign_args *args, int64_t rows,
                                        ck_batch_scores *for_bounds) {
  const ck_cpu_operands *operands = &args->operands;
  const ck_kernel *kernel = operands->kernel;
  const int64_t tiles = ck_ceil_div(operands->centres.k, kernel->tile_centres);
  const int64_t panels = ck_ceil_div(rows, kernel->panel_rows);
  const int64_t cells = kernel->panel_rows * ck_int8_row_cells(operands->columns);
  ck_int8_labeller *self = ck_arena_alloc(arena, 1, sizeof *self);
  if (self == NULL)
    return NULL;
  self->args = args;
  self->slice_tiles = (int32_t)ck_min(ck_int8_slice_tiles(operands), tiles);
  self->one_slice = self->slice_tiles == tiles;
  self->capacity = rows * ck_min(MAX_CANDIDATES_PER_ROW, operands->centres.k);
  self->panels = ck_arena_alloc(arena, panels, sizeof *self->panels);
  self->scores = ck_arena_alloc(arena, (int64_t)self->slice_tiles * kernel->panel_rows,
                                (size_t)(kernel->tile_centres + CK_EXTRA_SCORES) * sizeof(float));
  self->for_bounds = for_bounds;
  self->found = ck_arena_alloc(arena, self->slice_tiles, sizeof *self->found);
  self->candidates =
      ck_arena_alloc(arena, self->capacity + (int64_t)kernel->panel_rows * kernel->tile_centres,
                     sizeof(candidate));
  // With one slice a panel is needed only once, so all use the same cache lines.
  self->packed = ck_arena_alloc(arena, (self->one_slice ? 1 : panels) * cells, sizeof(float));
  self->panel_stride = self->one_slice ? 0 : cells;
  return self;
}

// One group's tiles within a slice, and where their scores are stored.
typedef struct {
  int32_t group;
  ck_int8_tiles tiles;
  float *scores;
} tile_run;

// Lists the runs of a slice that a panel examines, and returns their number.
static int32_t list_runs(const ck_int8_labeller *self, int32_t panel, ck_tile_range slice,
                         tile_run *runs, int32_t *tiles) {
  const ck_cpu_operands *operands = &self->args->operands;
  const ck_kernel *kernel = operands->kernel;
  const int64_t tile_scores =
      (int64_t)kernel->panel_rows * (kernel->tile_centres + CK_EXTRA_SCORES);
  int32_t count = 0;
  for (uint32_t groups = self->batch->groups[panel]; groups != 0; groups &= groups - 1) {
    const int32_t group = ck_trailing_zeros(groups);
    const ck_tile_range range = ck_group_tiles(self->args, group);
    const int32_t first = (int32_t)ck_max(range.first, slice.first);
    const int32_t end = (int32_t)ck_min(range.end, slice.end);
    if (first >= end)
      continue;
    runs[count++] = (tile_run){group, ck_int8_tiles_of(operands, first, end),
                               self->scores + *tiles * tile_scores};
    *tiles += end - first;
  }
  return count;
}

// Consecutive groups are scored in one call, so that a kernel can multiply several tiles at once.
static void score_runs(const ck_int8_kernel *int8, const ck_int8_panel *panel, const tile_run *runs,
                       int32_t count, ck_lookahead *ahead, float *upper) {
  for (int32_t i = 0; i < count;) {
    tile_run joined = runs[i];
    while (++i < count && runs[i].group == runs[i - 1].group + 1)
      joined.tiles.count += runs[i].tiles.count;
    int8->score(panel, joined.tiles, ahead, joined.scores, upper);
  }
}

// Adds the survivors in a run's `count` listed tiles to the candidates, for the rows in `wanted`.
// Returns false if there are too many.
static bool add_candidates(ck_int8_labeller *self, const tile_run *run, int32_t first_index,
                           int32_t count, uint32_t wanted) {
  const int32_t centres = self->args->operands.kernel->tile_centres;
  const int16_t group = (int16_t)run->group;
  const candidate *limit = self->candidates + self->most;
  candidate *end = self->candidates + self->count;
  for (const ck_tile_survivors *found = self->found; found < self->found + count; found++) {
    const int32_t first = run->tiles.first_centre + found->tile * centres;
    const uint32_t not_padding = (1U << ck_min(centres, run->tiles.k - first)) - 1;
    candidate *added = end;
    for (uint32_t lanes = found->lanes & wanted; lanes != 0; lanes &= lanes - 1) {
      const int32_t lane = ck_trailing_zeros(lanes);
      for (uint32_t set = found->centres[lane] & not_padding; set != 0; set &= set - 1, end++) {
        end->index = (int16_t)(first_index + lane);
        end->group = group;
        end->position = first + ck_trailing_zeros(set);
      }
    }
    if (end > limit)
      return false;
    if (self->one_slice)
      continue;
    const int64_t width = self->args->operands.kernel->panel_rows;
    const float *scores = run->scores + width * found->tile * (centres + CK_EXTRA_SCORES);
    for (; added < end; added++) {
      const float *own = scores + (added->index - first_index);
      added->score = own[(added->position - first) * width] - own[centres * width];
    }
  }
  self->count = end - self->candidates;
  return true;
}

// Labels a panel's rows by their last survivors, and returns those that have several.
static uint32_t label_by_tally(ck_int8_labeller *self, int32_t first_index, int32_t rows,
                               const ck_survivor_tally *tally) {
  const int32_t *slots = self->batch->slots + first_index;
  const int32_t *order = self->args->operands.centres.order;
  int32_t *nearest = self->args->nearest;
  if (self->batch->consecutive && order == NULL)
    memcpy(nearest + slots[0], tally->last, (size_t)rows * sizeof *nearest);
  else
    for (int32_t lane = 0; lane < rows; lane++)
      nearest[slots[lane]] = ck_centre_at(order, tally->last[lane]);
  int32_t *undecided = self->undecided + self->n_undecided;
  int32_t count = 0;
  for (uint32_t lanes = tally->several; lanes != 0; lanes &= lanes - 1, count++) {
    undecided[count] = first_index + ck_trailing_zeros(lanes);
    self->to_prefetch[count] = self->batch->cells[undecided[count]];
  }
  self->n_undecided += count;
  self->n_to_prefetch = count;
  return tally->several;
}

// Whether a row with one survivor in a slice needs nothing more.
static bool labels_by_tally(const ck_int8_labeller *self) {
  return self->one_slice && self->for_bounds == NULL;
}

// Stored panels save nothing where every row's cells are read for its score in single precision.
static bool reads_stored_panels(const ck_int8_labeller *self) {
  return self->args->operands.rows.panels != NULL && self->batch->consecutive &&
         labels_by_tally(self);
}

// Packs a panel or takes the stored one, and returns what to prefetch while it is scored against so
// many tiles. Packing reads every row, but with stored panels only the undecided rows are read, at
// the end of the batch.
static ck_lookahead open_panel(ck_int8_labeller *self, float *scratch, int32_t p, int32_t tiles) {
  const ck_cpu_operands *operands = &self->args->operands;
  const ck_batch *batch = self->batch;
  const int32_t first = p * operands->kernel->panel_rows;
  if (reads_stored_panels(self) &&
      ck_use_stored_panel(operands, batch->rows[first], &self->panels[p]))
    return (ck_lookahead){.rows = self->to_prefetch,
                          .count = self->n_to_prefetch,
                          .rows_per_tile = (self->n_to_prefetch + tiles - 1) / tiles,
                          .columns = operands->columns};
  ck_pack_int8(operands, batch->rows + first, batch->cells + first, scratch,
               self->packed + p * self->panel_stride, &self->panels[p]);
  return ck_lookahead_after(ck_batch_lookahead(self->args, batch, tiles), batch, p);
}

// Filters a panel against a slice. Returns false if there are too many candidates.
static bool filter_panel(ck_int8_labeller *self, float *scratch, int32_t p, ck_tile_range slice) {
  const ck_cpu_operands *operands = &self->args->operands;
  const int32_t width = operands->kernel->panel_rows;
  const int32_t first = p * width;
  const int32_t rows = (int32_t)ck_min(width, self->batch->count - first);
  float *upper = self->upper + first;
  tile_run runs[CK_CPU_MAX_GROUPS];
  int32_t tiles = 0;
  const int32_t n_runs = list_runs(self, p, slice, runs, &tiles);
  ck_lookahead ahead = {0};
  if (slice.first == 0)
    ahead = open_panel(self, scratch, p, (int32_t)ck_max(tiles, 1));
  score_runs(operands->int8, &self->panels[p], runs, n_runs, &ahead, upper);
  const float margin = self->batch->margin;
  float limits[CK_MAX_PANEL_ROWS];
  CK_OMP(simd)
  for (int32_t lane = 0; lane < rows; lane++)
    limits[lane] = upper[lane] + margin;
  for (int32_t lane = rows; lane < width; lane++)
    limits[lane] = -INFINITY;
  for (const tile_run *run = runs; run < runs + n_runs; run++) {
    float *rest = self->for_bounds == NULL ? NULL : self->for_bounds->rest[run->group] + first;
    ck_survivor_tally tally;
    const int32_t count =
        operands->int8->survivors(run->scores, run->tiles, limits, rest, &tally, self->found);
    const uint32_t wanted =
        labels_by_tally(self) ? label_by_tally(self, first, rows, &tally) : UINT32_MAX;
    if (wanted != 0 && !add_candidates(self, run, first, count, wanted))
      return false;
  }
  return true;
}

static void fill_with_padding(float *scores, int32_t count) {
  CK_OMP(simd)
  for (int32_t i = 0; i < count; i++)
    scores[i] = CK_PADDING_SCORE;
}

static bool filter_batch(ck_int8_labeller *self, float *scratch) {
  const ck_cpu_operands *operands = &self->args->operands;
  const ck_batch *batch = self->batch;
  const int32_t width = operands->kernel->panel_rows;
  const int32_t tiles = (int32_t)ck_ceil_div(operands->centres.k, operands->kernel->tile_centres);
  self->count = self->n_undecided = self->n_to_prefetch = 0;
  fill_with_padding(self->upper, batch->panels * width);
  for (int64_t p = 0; self->for_bounds != NULL && p < batch->panels; p++)
    for (uint32_t groups = batch->groups[p]; groups != 0; groups &= groups - 1)
      fill_with_padding(self->for_bounds->rest[ck_trailing_zeros(groups)] + p * width, width);
  for (int32_t first = 0; first < tiles; first += self->slice_tiles) {
    const ck_tile_range slice = {first, (int32_t)ck_min(first + self->slice_tiles, tiles)};
    for (int32_t p = 0; p < batch->panels; p++)
      if (!filter_panel(self, scratch, p, slice))
        return false;
  }
  for (; !labels_by_tally(self) && self->n_undecided < batch->count; self->n_undecided++)
    self->undecided[self->n_undecided] = self->n_undecided;
  return true;
}

// Lowers the bound on the rest of a candidate's group to its score, if it `counts`. That cannot be
// predicted, so there is no branch on it.
static void add_to_rest(const ck_int8_labeller *self, const candidate *other, bool counts) {
  const float scores[2] = {CK_PADDING_SCORE, other->score};
  float *rest = &self->for_bounds->rest[other->group][other->index];
  *rest = ck_least(*rest, scores[counts]);
}

// Drops the candidates that a later slice has ruled out.
static void drop_ruled_out(ck_int8_labeller *self) {
  int64_t kept = 0;
  for (int64_t i = 0; i < self->count; i++) {
    const candidate own = self->candidates[i];
    const bool survives = own.score <= self->upper[own.index] + self->batch->margin;
    if (self->for_bounds != NULL)
      add_to_rest(self, &own, !survives);
    self->candidates[kept] = own;
    kept += survives;
  }
  self->count = kept;
}

// Gives each candidate its score in single precision, and each undecided row its result.
static void score_candidates(ck_int8_labeller *self) {
  for (int32_t i = 0; i < self->n_undecided; i++)
    self->results[self->undecided[i]] = (row_result){CK_PADDING_SCORE, CK_PADDING_SCORE, 0, -1};
  for (int64_t done = 0; done < self->count; done += CK_PAIRS_AT_ONCE) {
    const int64_t count = ck_min(CK_PAIRS_AT_ONCE, self->count - done);
    candidate *own = self->candidates + done;
    const float *rows[CK_PAIRS_AT_ONCE];
    int32_t positions[CK_PAIRS_AT_ONCE];
    float scores[CK_PAIRS_AT_ONCE];
    for (int64_t i = 0; i < CK_PAIRS_AT_ONCE; i++) {
      rows[i] = self->batch->cells[own[ck_min(i, count - 1)].index];
      positions[i] = own[ck_min(i, count - 1)].position;
    }
    ck_score_pairs(&self->args->operands, rows, positions, scores);
    for (int64_t i = 0; i < count; i++) {
      row_result *result = &self->results[own[i].index];
      const float score = scores[i];
      const float best = result->best;
      result->position += (positions[i] - result->position) & -(int32_t)(score < best);
      result->second = ck_most(ck_least(result->second, score), best);
      result->best = ck_least(best, score);
      own[i].score = scores[i];
      own[i].previous = result->last;
      result->last = (int32_t)(done + i);
    }
  }
}

// Labels the undecided rows, by reference distances where single precision leaves several
// candidates.
static void label_undecided(const ck_int8_labeller *self, ck_pair_finder *finder) {
  const ck_assign_args *args = self->args;
  const ck_cpu_centres *centres = &args->operands.centres;
  const ck_batch *batch = self->batch;
  ck_pair nearest[CK_BATCH_ROWS];
  const ck_collector collector = {ck_keep_nearest, nearest};
  int32_t slots[CK_BATCH_ROWS];
  int32_t rechecked = 0;
  for (int32_t u = 0; u < self->n_undecided; u++) {
    const int32_t i = self->undecided[u];
    const row_result result = self->results[i];
    args->nearest[batch->slots[i]] = ck_centre_at(centres->order, result.position);
    const bool clear = result.second - result.best > batch->margin;
    if (self->for_bounds != NULL) {
      self->for_bounds->clear[i] = clear;
      self->for_bounds->best[i] = result.best;
    }
    if (clear)
      continue;
    const ck_rounded row = args->operands.rows.rounded[batch->rows[i]];
    const float upper =
        ck_upper_bound(&centres->filter, row, centres->rounded[result.position], result.best);
    if (args->bounds != NULL)
      args->bounds->upper[batch->slots[i]] = upper;
    const float limit = ck_score_limit(&centres->filter, row, upper);
    if (result.second > limit)
      continue;
    const int32_t query = rechecked++;
    nearest[query] = ck_no_pair();
    slots[query] = batch->slots[i];
    for (int32_t c = result.last; c >= 0; c = self->candidates[c].previous)
      if (self->candidates[c].score <= limit)
        ck_queue_pair(finder, query, batch->rows[i], self->candidates[c].position, collector);
  }
  ck_flush_pairs(finder, collector);
  for (int32_t query = 0; query < rechecked; query++)
    args->nearest[slots[query]] = nearest[query].id;
}

static void add_losers_to_rest(const ck_int8_labeller *self) {
  const ck_assign_args *args = self->args;
  for (const candidate *own = self->candidates; own < self->candidates + self->count; own++)
    add_to_rest(self, own,
                own->position !=
                    args->bounds->positions[args->nearest[self->batch->slots[own->index]]]);
}

// The pairs of a row and a centre that a batch examines, counting whole panels.
static int64_t pairs_examined(const ck_assign_args *args, const ck_batch *batch) {
  const int64_t size = args->bounds == NULL ? args->operands.centres.k : args->bounds->group_size;
  int64_t groups = 0;
  for (int32_t p = 0; p < batch->panels; p++)
    groups += __builtin_popcount(batch->groups[p]);
  return groups * size * args->operands.kernel->panel_rows;
}

// The batch's margin holds only without clamping.
bool ck_assign_in_int8(ck_int8_labeller *self, ck_pair_finder *finder, const ck_batch *batch) {
  const ck_cpu_operands *operands = &self->args->operands;
  const int64_t pairs = pairs_examined(self->args, batch);
  if (operands->centres.clamped || !(batch->margin < INFINITY) ||
      !ck_int8_is_wanted(operands, pairs))
    return false;
  self->batch = batch;
  const int64_t in_single = pairs * operands->columns;
  const int64_t saved =
      pairs * ck_int8_saving(operands->int8, operands->columns) -
      batch->count * ck_int8_row_terms(operands->columns, reads_stored_panels(self));
  const int64_t pair_terms = ck_pair_terms(operands->columns);
  self->most = ck_min(self->capacity, operands->forces_int8 ? INT64_MAX : in_single / pair_terms);
  if (!filter_batch(self, finder->scratch)) {
    ck_int8_record(operands, -in_single);
    return false;
  }
  if (!self->one_slice)
    drop_ruled_out(self);
  ck_int8_record(operands, saved - self->count * pair_terms);
  score_candidates(self);
  label_undecided(self, finder);
  if (self->args->bounds != NULL)
    add_losers_to_rest(self);
  return true;
}
