// Runs the cascade on a panel and a slice: the 8-bit filter if that is wanted, then single
// precision, and then reference distances. A centre that survives for few rows is measured pair by
// pair. One that survives for many is measured against the whole panel at once, so that the worst
// case is a plain vectorised kernel in double precision.
#include "cpu/near_pairs.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cpu/int8_policy.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/kernels/two_doubles.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/row_access.h"

#include <math.h>
#include <string.h>

// The work of one column of a reference distance, in a whole panel and for a single pair.
enum { PANEL_WORK = 4 * CK_MAX_PANEL_ROWS, PAIR_WORK = 20 };

ck_panel ck_panel_open(ck_arena *arena, const ck_cpu_operands *operands) {
  ck_panel panel = {0};
  panel.single = ck_arena_alloc(arena, ck_panel_cells(operands), sizeof(float));
  panel.exact = ck_arena_alloc(arena, ck_panel_cells(operands), sizeof(double));
  if (operands->int8 != NULL)
    panel.int8_cells = ck_arena_alloc(arena, ck_int8_panel_cells(operands->columns), sizeof(float));
  return panel;
}

ck_pair_finder ck_pair_finder_open(ck_arena *arena, const ck_cpu_operands *operands) {
  ck_pair_finder finder = {.operands = operands, .matrix = operands->rows.matrix};
  finder.survivors = ck_arena_alloc(arena, CK_SLICE_CENTRES, sizeof(ck_survivor));
  if (operands->int8 != NULL)
    finder.scratch = ck_arena_alloc(arena, ck_int8_panel_cells(operands->columns), sizeof(float));
  if (operands->rows.matrix.values == NULL || operands->centres.matrix.values == NULL)
    finder.copies =
        ck_arena_alloc(arena, 2 * (int64_t)CK_PAIRS_AT_ONCE * operands->columns, sizeof(double));
  if (operands->rows.matrix.values == NULL)
    finder.panel_copy = ck_arena_alloc(arena, ck_panel_cells(operands), sizeof(double));
  return finder;
}

// The lanes without a row repeat the last, and nothing is within their limit.
void ck_panel_start(const ck_cpu_operands *operands, ck_panel *panel) {
  for (int32_t lane = panel->count; lane < CK_MAX_PANEL_ROWS; lane++) {
    panel->rows[lane] = panel->rows[panel->count - 1];
    panel->limits[lane] = -INFINITY;
  }
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++) {
    panel->cells[lane] = ck_rounded_row(operands, panel->rows[lane]);
    panel->cutoffs[lane] = INFINITY;
  }
  panel->has_int8 = panel->has_single = panel->has_exact = false;
}

void ck_panel_distances(ck_pair_finder *finder, ck_panel *panel, const double *point,
                        double *distances) {
  const ck_cpu_operands *operands = finder->operands;
  const int32_t width = operands->kernel->panel_rows;
  if (!panel->has_exact)
    ck_copy_cells(&operands->rows.matrix, (ck_span){0, width, panel->rows}, 0, operands->columns,
                  panel->exact, 1, width);
  panel->has_exact = true;
  const ck_kernel *kernel = operands->kernel;
  (operands->centres.dot ? kernel->dot_distances : kernel->distances)(panel->exact, point,
                                                                      operands->columns, distances);
  finder->work += PANEL_WORK * ((int64_t)operands->columns + 8);
}

// Points to some rows of a matrix as doubles: in the matrix if it holds them so, or else in
// `copies` from its row `first_copy` on. Consecutive equal numbers share one copy.
static void point_to_rows(const ck_pair_finder *finder, const ck_matrix *matrix,
                          const int32_t *rows, int32_t count, int64_t first_copy,
                          const double **cells) {
  const int64_t columns = matrix->columns;
  if (matrix->values != NULL) {
    for (int32_t i = 0; i < count; i++)
      cells[i] = matrix->values + rows[i] * columns;
    return;
  }
  double *copies = finder->copies + first_copy * columns;
  int32_t distinct[CK_PAIRS_AT_ONCE];
  int64_t found = 0;
  for (int32_t i = 0; i < count; i++) {
    if (i == 0 || rows[i] != rows[i - 1])
      distinct[found++] = rows[i];
    cells[i] = copies + (found - 1) * columns;
  }
  ck_copy_cells(matrix, (ck_span){0, found, distinct}, 0, matrix->columns, copies, columns, 1);
}

void ck_flush_pairs(ck_pair_finder *finder, ck_collector collector) {
  const ck_cpu_operands *operands = finder->operands;
  const int32_t count = finder->waiting;
  if (count == 0)
    return;
  int32_t rows[CK_PAIRS_AT_ONCE];
  int32_t centres[CK_PAIRS_AT_ONCE];
  for (int32_t i = 0; i < CK_PAIRS_AT_ONCE; i++) {
    rows[i] = finder->rows[ck_min(i, count - 1)];
    centres[i] = finder->pairs[ck_min(i, count - 1)].id;
  }
  const double *row_cells[CK_PAIRS_AT_ONCE];
  const double *centre_cells[CK_PAIRS_AT_ONCE];
  double distances[CK_PAIRS_AT_ONCE];
  point_to_rows(finder, &finder->matrix, rows, CK_PAIRS_AT_ONCE, 0, row_cells);
  point_to_rows(finder, &operands->centres.matrix, centres, CK_PAIRS_AT_ONCE, CK_PAIRS_AT_ONCE,
                centre_cells);
  const ck_kernel *kernel = operands->kernel;
  (operands->centres.dot ? kernel->pair_dot_distances : kernel->pair_distances)(
      row_cells, centre_cells, operands->columns, distances);
  for (int32_t i = 0; i < count; i++)
    finder->pairs[i].distance = distances[i];
  finder->waiting = 0;
  finder->work += CK_PAIRS_AT_ONCE * (int64_t)PAIR_WORK * (operands->columns + 16);
  collector.take(collector.context, finder->pairs, count);
}

void ck_queue_pair(ck_pair_finder *finder, int32_t query, int32_t row, int32_t position,
                   ck_collector collector) {
  finder->rows[finder->waiting] = row;
  finder->pairs[finder->waiting].query = query;
  finder->pairs[finder->waiting].id = ck_centre_at(finder->operands->centres.order, position);
  if (++finder->waiting == CK_PAIRS_AT_ONCE)
    ck_flush_pairs(finder, collector);
}

// A bit for each of a panel's rows whose distance is within its cutoff.
static uint32_t within_cutoffs(const ck_panel *panel, const double *distances, int32_t width) {
  uint32_t lanes = 0;
  for (int32_t first = 0; first < width; first += CK_MIN_PANEL_ROWS) {
    two_masks found = {0};
    UNROLLED
    for (int32_t lane = 0; lane < CK_MIN_PANEL_ROWS; lane += 2) {
      two_doubles own;
      two_doubles cutoffs;
      memcpy(&own, distances + first + lane, sizeof own);
      memcpy(&cutoffs, panel->cutoffs + first + lane, sizeof cutoffs);
      found |= (two_masks)(own <= cutoffs) & (two_masks){1 << lane, 2 << lane};
    }
    lanes |= (uint32_t)(found[0] | found[1]) << first;
  }
  return lanes;
}

static void measure_whole_panel(ck_pair_finder *finder, ck_panel *panel, ck_survivor survivor,
                                ck_collector collector) {
  const ck_cpu_centres *centres = &finder->operands->centres;
  const int32_t centre = ck_centre_at(centres->order, survivor.position);
  const double *cells = NULL;
  double distances[CK_MAX_PANEL_ROWS];
  point_to_rows(finder, &centres->matrix, &centre, 1, 0, &cells);
  ck_panel_distances(finder, panel, cells, distances);
  survivor.lanes &= within_cutoffs(panel, distances, finder->operands->kernel->panel_rows);
  if (survivor.lanes == 0)
    return;
  ck_pair pairs[CK_MAX_PANEL_ROWS];
  int32_t count = 0;
  for (uint32_t lanes = survivor.lanes; lanes != 0; lanes &= lanes - 1) {
    const int32_t lane = ck_trailing_zeros(lanes);
    pairs[count++] = (ck_pair){lane, centre, distances[lane]};
  }
  collector.take(collector.context, pairs, count);
}

// Whether a set has more than `count` members.
static bool has_more(uint32_t lanes, int64_t count) {
  while (lanes != 0 && count-- > 0)
    lanes &= lanes - 1;
  return lanes != 0;
}

// Measures survivors pair by pair. If the rows have to be copied, and most of them have a pair, it
// copies the panel once.
static void measure_pairs(ck_pair_finder *finder, const ck_panel *panel, const ck_survivor *list,
                          int32_t count, ck_collector collector) {
  const ck_matrix *matrix = &finder->operands->rows.matrix;
  uint32_t needed = 0;
  for (int32_t i = 0; finder->panel_copy != NULL && i < count; i++)
    needed |= list[i].lanes;
  const bool copies = has_more(needed, panel->count / 2);
  if (copies) {
    ck_copy_cells(matrix, (ck_span){0, panel->count, panel->rows}, 0, matrix->columns,
                  finder->panel_copy, matrix->columns, 1);
    finder->matrix = ck_doubles(finder->panel_copy, panel->count, matrix->columns);
  }
  for (int32_t i = 0; i < count; i++)
    for (uint32_t lanes = list[i].lanes; lanes != 0; lanes &= lanes - 1) {
      const int32_t lane = ck_trailing_zeros(lanes);
      ck_queue_pair(finder, lane, copies ? lane : panel->rows[lane], list[i].position, collector);
    }
  ck_flush_pairs(finder, collector);
  if (copies)
    finder->matrix = *matrix;
}

static void measure(ck_pair_finder *finder, ck_panel *panel, ck_survivor *list, int32_t count,
                    ck_collector collector) {
  const int64_t columns = finder->operands->columns;
  const int64_t most_pairs = PANEL_WORK * columns / (PAIR_WORK * (columns + 16));
  int32_t kept = 0;
  for (int32_t i = 0; i < count; i++) {
    if (has_more(list[i].lanes, most_pairs)) {
      measure_whole_panel(finder, panel, list[i], collector);
      continue;
    }
    list[kept] = list[i];
    kept += list[i].lanes != 0;
  }
  measure_pairs(finder, panel, list, kept, collector);
}

// Clears the bits of the pairs whose score in single precision is above the limit. Returns the
// number of pairs that it scored.
static int64_t refine(const ck_cpu_operands *operands, const ck_panel *panel, ck_survivor *list,
                      int32_t count) {
  int64_t scored = 0;
  int32_t next = 0;
  uint32_t left = count > 0 ? list[0].lanes : 0;
  while (next < count) {
    const float *rows[CK_PAIRS_AT_ONCE];
    int32_t positions[CK_PAIRS_AT_ONCE];
    int32_t entries[CK_PAIRS_AT_ONCE];
    int32_t lanes[CK_PAIRS_AT_ONCE];
    int32_t taken = 0;
    for (; taken < CK_PAIRS_AT_ONCE && next < count; taken++) {
      entries[taken] = next;
      lanes[taken] = ck_trailing_zeros(left);
      left &= left - 1;
      next += left == 0;
      left = left == 0 ? list[ck_min(next, count - 1)].lanes : left;
    }
    for (int32_t i = 0; i < CK_PAIRS_AT_ONCE; i++) {
      rows[i] = panel->cells[lanes[ck_min(i, taken - 1)]];
      positions[i] = list[entries[ck_min(i, taken - 1)]].position;
    }
    float scores[CK_PAIRS_AT_ONCE];
    ck_score_pairs(operands, rows, positions, scores);
    for (int32_t i = 0; i < taken; i++)
      list[entries[i]].lanes &= ~((uint32_t)(scores[i] > panel->limits[lanes[i]]) << lanes[i]);
    scored += taken;
  }
  return scored;
}

static bool has_infinite_limit(const ck_panel *panel) {
  int32_t infinite = 0;
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++)
    infinite |= panel->limits[lane] == INFINITY;
  return infinite != 0;
}

// Drops the survivors of the first and the last tile that lie outside a range of positions.
static ck_survivor *trim(ck_survivor *list, int32_t *count, int32_t first, int32_t end) {
  while (*count > 0 && list[*count - 1].position >= end)
    --*count;
  for (; *count > 0 && list->position < first; --*count)
    list++;
  return list;
}

int32_t ck_slice_end(const ck_cpu_operands *operands, int32_t first, int32_t end) {
  const int64_t width = operands->kernel->tile_centres;
  const int32_t tiles =
      operands->int8 != NULL ? ck_int8_slice_tiles(operands) : ck_slice_tiles(operands);
  return (int32_t)ck_min((first / width + tiles) * width, end);
}

void ck_find_pairs(ck_pair_finder *finder, ck_panel *panel, int32_t first, int32_t end,
                   ck_collector collector) {
  const ck_cpu_operands *operands = finder->operands;
  const ck_kernel *kernel = operands->kernel;
  const int32_t first_tile = first / kernel->tile_centres;
  const int32_t end_tile = (end + kernel->tile_centres - 1) / kernel->tile_centres;
  const int64_t pairs = (int64_t)kernel->panel_rows * (end - first);
  const bool in_int8 =
      operands->int8 != NULL && !has_infinite_limit(panel) && ck_int8_is_wanted(operands, pairs);
  if (in_int8 && !panel->has_int8)
    ck_pack_int8(operands, panel->rows, panel->cells, finder->scratch, panel->int8_cells,
                 &panel->int8);
  if (!in_int8 && !panel->has_single)
    kernel->pack(panel->cells, operands->columns, panel->single);
  *(in_int8 ? &panel->has_int8 : &panel->has_single) = true;
  int32_t count =
      in_int8
          ? operands->int8->collect(&panel->int8, ck_int8_tiles_of(operands, first_tile, end_tile),
                                    panel->limits, finder->survivors)
          : kernel->collect(panel->single, ck_tiles_of(operands, first_tile, end_tile),
                            panel->limits, finder->survivors);
  ck_survivor *list = trim(finder->survivors, &count, first, end);
  finder->work += pairs * (operands->columns + 8);
  if (in_int8) {
    const int64_t saved = pairs * ck_int8_saving(operands->int8, operands->columns) -
                          refine(operands, panel, list, count) * ck_pair_terms(operands->columns);
    ck_int8_record(operands, saved);
    finder->work -= saved;
  }
  measure(finder, panel, list, count, collector);
}
