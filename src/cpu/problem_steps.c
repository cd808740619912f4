// A problem's rows are few, so they get no filter. Vectors compute their reference distances, but
// only to the centres that have changed since the step before.
#include "cpu/problem_steps.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/problem.h"
#include "cpu/kernels/kernel.h"
#include "cpu/kernels/row_kernel.h"
#include "cpu/kernels/table_kernel.h"
#include "cpu/sums.h"

#include <float.h>
#include <string.h>

ck_workspace ck_open_workspace(ck_arena *memory, const ck_kernel *kernel,
                               const ck_problem *problems, int32_t count) {
  int64_t distances = 0;
  int64_t cells = 0;
  int64_t k = 0;
  int64_t width = 0;
  for (const ck_problem *problem = problems; problem < problems + count; problem++) {
    distances = ck_max(distances, ck_round_up(problem->set.rows, CK_TABLE_ROWS) * problem->k);
    cells = ck_max(cells, (int64_t)problem->k * problem->set.columns);
    k = ck_max(k, problem->k);
    width = ck_max(width, problem->sums.width);
  }
  return (ck_workspace){.kernel = kernel,
                        .tables = ck_arena_alloc(memory, distances, sizeof(double)),
                        .table_centres = ck_arena_alloc(memory, cells, sizeof(double)),
                        .changed = ck_arena_alloc(memory, k, sizeof(bool)),
                        .factors = ck_arena_alloc(memory, k, sizeof(double)),
                        .constants = ck_arena_alloc(memory, width, sizeof(double)),
                        .limbs = ck_arena_alloc(memory, width, sizeof(int32_t))};
}

void ck_take_problem(ck_workspace *workspace, const ck_problem *problem) {
  workspace->extractors =
      problem->set.weights == NULL
          ? ck_make_extractors(&problem->sums, workspace->constants, workspace->limbs)
          : (ck_extractors){0};
}

// Notes which of the step's centres differ from those that the tables are for.
static ck_table_centres set_centres(ck_workspace *workspace, const ck_problem *problem) {
  const ck_row_step *step = &problem->state.step;
  const int64_t columns = problem->set.columns;
  const size_t bytes = (size_t)columns * sizeof(double);
  const bool known = workspace->table_rows == problem->set.cells && workspace->table_k == step->k;
  for (int64_t c = 0; c < step->k; c++) {
    double *old = workspace->table_centres + c * columns;
    workspace->changed[c] = !known || memcmp(old, step->centres + c * columns, bytes) != 0;
    if (workspace->changed[c])
      memcpy(old, step->centres + c * columns, bytes);
  }
  workspace->table_rows = problem->set.cells;
  workspace->table_k = step->k;
  return (ck_table_centres){step->centres, workspace->changed, step->k, problem->set.columns};
}

static void move_weight(const ck_problem *problem, int32_t row, int32_t from, int32_t to) {
  const ck_cluster_sums *sums = &problem->sums;
  if (problem->set.weights == NULL) {
    int64_t *counts = sums->cells + ck_weight_cell(sums, 0);
    counts[to]++;
    counts[from < 0 ? to : from] -= from >= 0;
  } else if (problem->set.weights[row] > 0) {
    const ck_binary weight = ck_split(problem->set.weights[row]);
    ck_add_weight(sums, sums->cells, to, weight, 1);
    ck_add_weight(sums, sums->cells, sums->k, weight, 1);
    if (from >= 0)
      ck_add_weight(sums, sums->cells, from, weight, -1);
  }
}

static void move_row(const ck_workspace *workspace, const ck_problem *problem, int32_t row,
                     int32_t to) {
  const ck_cluster_sums *sums = &problem->sums;
  const double *cells = ck_set_row(&problem->set, row);
  const int32_t from = problem->labels[row];
  int64_t *from_record = from < 0 ? NULL : sums->cells + from * sums->width;
  int64_t *to_record = sums->cells + to * sums->width;
  problem->labels[row] = to;
  problem->stale[to] = 1;
  problem->stale[from < 0 ? to : from] = 1;
  move_weight(problem, row, from, to);
  if (workspace->extractors.constants != NULL) {
    workspace->kernel->rows->move_row(&workspace->extractors, cells, from_record, to_record);
    return;
  }
  const ck_binary weight = ck_row_weight(problem->set.weights, row);
  for (int32_t j = 0; weight.digits != 0 && j < sums->columns; j++) {
    ck_exact_add(to_record, sums->layouts[j], cells[j], weight, 1);
    if (from_record != NULL)
      ck_exact_add(from_record, sums->layouts[j], cells[j], weight, -1);
  }
}

// Some consecutive rows, with their table and their nearest centres.
typedef struct {
  int32_t first;
  int32_t count;
  double *table;
  int32_t nearest[CK_TABLE_ROWS];
  double least[CK_TABLE_ROWS];
} panel_rows;

static void assign(const ck_workspace *workspace, const ck_problem *problem,
                   const panel_rows *rows) {
  const int32_t *labels = problem->labels + rows->first;
  if (rows->count == CK_TABLE_ROWS && memcmp(labels, rows->nearest, sizeof rows->nearest) == 0)
    return;
  uint32_t moved = 0;
  for (int32_t i = 0; i < rows->count; i++)
    moved |= (uint32_t)(labels[i] != rows->nearest[i]) << i;
  int32_t count = 0;
  for (; moved != 0; moved &= moved - 1, count++) {
    const int32_t i = ck_trailing_zeros(moved);
    move_row(workspace, problem, rows->first + i, rows->nearest[i]);
  }
  ck_count_moved_rows(problem, count);
}

static double distance_to(const panel_rows *rows, int32_t i, int32_t centre) {
  return rows->table[centre * CK_TABLE_ROWS + i];
}

// Each cluster's factor is the least that ck_addition_cost() can be for a distance of 1, less a
// margin for its rounding. Scaled weights are below 1, and are a half if the rows have none.
static void set_factors(const ck_workspace *workspace, const ck_problem *problem) {
  const double heaviest = problem->set.weights == NULL ? 0.5 : 1;
  for (int32_t c = 0; c < problem->k; c++)
    workspace->factors[c] = ck_addition_cost(1 - 0x1p-40, heaviest, problem->cluster_weights[c]);
}

static void find_moves(const ck_workspace *workspace, const ck_problem *problem,
                       const panel_rows *rows) {
  enum { MASK_BITS = 64 };
  ck_move_finder finders[CK_TABLE_ROWS];
  double limits[CK_TABLE_ROWS] = {0};
  for (int32_t i = 0; i < rows->count; i++) {
    const int32_t row = rows->first + i;
    finders[i] = ck_start_move(problem, row, distance_to(rows, i, problem->labels[row]));
    limits[i] = finders[i].saving * finders[i].best.ratio + DBL_MIN;
  }
  for (int32_t first = 0; first < problem->k; first += MASK_BITS) {
    uint64_t masks[CK_TABLE_ROWS];
    workspace->kernel->table->below(rows->table + (int64_t)first * CK_TABLE_ROWS,
                                    (int32_t)ck_min(MASK_BITS, problem->k - first),
                                    workspace->factors + first, limits, masks);
    for (int32_t i = 0; i < rows->count; i++) {
      const uint32_t own = (uint32_t)(finders[i].best.from - first);
      uint64_t mask = masks[i] & ~((uint64_t)(own < MASK_BITS) << own % MASK_BITS);
      for (; mask != 0; mask &= mask - 1) {
        const int32_t to = first + ck_trailing_zeros(mask);
        ck_offer_move(problem, &finders[i], to, distance_to(rows, i, to));
      }
    }
  }
  for (int32_t i = 0; i < rows->count; i++)
    ck_end_move(problem, &finders[i]);
}

static void set_distances(const ck_problem *problem, const panel_rows *rows) {
  const ck_step_kind kind = problem->state.step.kind;
  double *distances = problem->distances + rows->first;
  for (int32_t i = 0; i < rows->count; i++) {
    const double distance = kind == CK_STEP_OWN_DISTANCES
                                ? distance_to(rows, i, problem->labels[rows->first + i])
                                : rows->least[i];
    distances[i] =
        kind == CK_STEP_LOWER_DISTANCES && distances[i] < distance ? distances[i] : distance;
  }
}

void ck_run_row_step(ck_workspace *workspace, const ck_problem *problem) {
  const ck_row_step *step = &problem->state.step;
  const ck_row_set *set = &problem->set;
  for (int32_t c = 0; step->to_means && c < problem->k; c++) {
    ck_update_centre(problem, c, 0, 1);
    ck_end_update(problem, c);
  }
  if (step->kind == CK_STEP_NONE)
    return;
  if (step->kind == CK_STEP_FIND_MOVES)
    set_factors(workspace, problem);
  const ck_table_centres centres = set_centres(workspace, problem);
  const bool needs_nearest =
      (step->kind != CK_STEP_FIND_MOVES && step->kind != CK_STEP_OWN_DISTANCES) ||
      memchr(centres.changed, true, (size_t)centres.k) != NULL;
  for (int32_t first = 0; first < set->rows; first += CK_TABLE_ROWS) {
    panel_rows rows;
    rows.first = first;
    rows.count = (int32_t)ck_min(CK_TABLE_ROWS, set->rows - first);
    rows.table = workspace->tables + (int64_t)first * step->k;
    if (needs_nearest)
      workspace->kernel->table->nearest((const double *)set->prepared +
                                            (int64_t)first * set->columns,
                                        centres, rows.table, rows.nearest, rows.least);
    if (step->kind == CK_STEP_ASSIGN)
      assign(workspace, problem, &rows);
    else if (step->kind == CK_STEP_FIND_MOVES)
      find_moves(workspace, problem, &rows);
    else
      set_distances(problem, &rows);
  }
}
