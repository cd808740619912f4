// One problem of a batch: a whole fit from one start, to rows that are few enough for a team
// (math/team.h) to run it alone. Pointers are to the back end's memory.
//
// A problem alternates between two kinds of work. ck_advance_problem() in math/problem_fit.h
// decides what comes next, and asks for a *row step*, which reads every row. The back end runs
// that step with its own kernels, and calls ck_advance_problem() again.
#ifndef CK_CORE_MATH_PROBLEM_H
#define CK_CORE_MATH_PROBLEM_H

#include "core/base/base.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/finishing.h"
#include "core/math/fit_rules.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/normalise.h"
#include "core/math/rng.h"
#include "core/math/team.h"

// No problem is larger than this, so that its sizes fit in 32 bits and a team's share of its work
// is short.
enum {
  CK_MAX_PROBLEM_ROWS = 1 << 18,
  CK_MAX_PROBLEM_COLUMNS = 1 << 10,
  CK_MAX_PROBLEM_K = 1 << 10,
  CK_MAX_PROBLEM_CELLS = 1 << 23
};

// Rows that one or more problems are fitted to.
typedef struct {
  double *cells;         // row after row
  const double *weights; // NULL for all 1
  // The range of bits of each column, as -low and high, so that both only ever rise.
  int64_t *ranges;
  void *prepared; // the back end's own copy
  ck_double_double total_weight;
  ck_range weight_range;
  int32_t rows;
  int32_t columns;
  bool cosine;
} ck_row_set;

typedef enum {
  CK_STEP_NONE,
  // Labels the rows. For each that changes cluster it updates the sums, the count and the weight of
  // the moved rows, and `stale` of both clusters.
  CK_STEP_ASSIGN,
  CK_STEP_OWN_DISTANCES,   // sets each row's distance to that from the centre of its cluster
  CK_STEP_DISTANCES,       // the same from the step's one centre
  CK_STEP_LOWER_DISTANCES, // lowers it to that from the nearest of the step's centres
  // Sets each row's target to the cluster of its best single move, and its distance to that move's
  // ratio. The target is -1 unless the ratio is below 1 + margin.
  CK_STEP_FIND_MOVES
} ck_step_kind;

typedef struct {
  const double *centres;
  int32_t k;
  ck_step_kind kind;
  bool to_means; // whether the back end must first call ck_update_centre() for each cluster
} ck_row_step;

// What ck_advance_problem() does next.
typedef enum {
  CK_PROBLEM_SEEDING,
  CK_PROBLEM_ENDING_PASS,
  CK_PROBLEM_RELOCATING,
  CK_PROBLEM_SELECTING_MOVES,
  CK_PROBLEM_SCANNING_MOVES,
  CK_PROBLEM_SUMMING_INERTIA,
  CK_PROBLEM_SUMMING_TOTAL,
  CK_PROBLEM_DONE,
  CK_PROBLEM_DECLINED // it has met a rare case, such as too few distinct rows, that needs shards
} ck_problem_phase;

// All that changes in a problem, apart from its arrays. The figures are as in a ck_fit.
typedef struct {
  ck_row_step step;
  ck_random random;
  ck_finishing finishing;
  ck_double_double inertia;
  double moved_share;
  double totss;
  double average_distance;
  double margin;   // of a round of single moves
  double lightest; // of `cluster_weights`
  ck_problem_phase phase;
  ck_stage stage;
  ck_ending ending;
  int32_t placed; // centres of the start
  int32_t passes;
  int32_t relocations; // in this pass
  int32_t candidates;  // in this round
  int32_t scans;       // of those so far
} ck_problem_state;

enum { CK_PROBLEM_SIGNALS = 4 };

// A sum of distances may have this many limbs.
enum { CK_DISTANCE_LIMBS = 24 };

// The rows of a pool (math/plusplus.h), each only once, in slots. On the host, distances are taken
// for CK_POOL_LANES slots at a time.
enum { CK_POOL_LANES = 8 };

typedef struct {
  int32_t *draws;    // the rows as they were drawn
  double *cells;     // column after column, `capacity` apart
  double *distances; // as the round began
  uint32_t *shares;  // what is left of those
  int32_t *counts;   // how often the row was drawn
  int32_t capacity;
} ck_problem_pool;

typedef struct {
  ck_row_set set;
  int32_t k;
  int32_t n_local_trials; // 0 unless the start is by k-means++
  int32_t max_updates;
  int32_t recorded; // the length of `record`
  double tolerance;
  ck_init init; // with CK_INIT_GIVEN, `centres` holds the start
  ck_finish_kind finish;
  bool may_be_empty; // as in a ck_model
  bool wants_totss;
  bool wants_average;
  ck_problem_state state;

  // The results, of which all but the first two start as zeros.
  int32_t *labels;            // from 0; they start as -1
  double *centres;            // row after row
  ck_double_double *inertias; // of each cluster
  ck_double_double *masses;
  int64_t *sizes;
  int32_t *record; // for each pass, its ck_stage plus four times the rows that it moved

  ck_cluster_sums sums; // they start as zeros, as do the next two
  int32_t *stale;       // for each cluster, whether its centre may differ from its mean
  uint32_t *signals;    // CK_PROBLEM_SIGNALS, for teams that share the row steps

  // Scratch arrays. Those for seeding and for single moves exist only if they are needed.
  double *distances;
  int64_t *by_row;
  int64_t *tallies; // CK_DISTANCE_LIMBS for each cluster and one more, or one record of the sums
  double *saved_centres;
  ck_problem_pool pool;
  int32_t *targets;
  ck_move *moves;
  double *cluster_weights; // scaled as in ck_problem_weight()
  double *peak_weights;
  void *prepared; // for the back end's own use
} ck_problem;

CK_SHARED bool ck_problem_has_ended(const ck_problem *problem) {
  return problem->state.phase >= CK_PROBLEM_DONE;
}

CK_SHARED const double *ck_set_row(const ck_row_set *set, int32_t row) {
  return set->cells + (int64_t)row * set->columns;
}

// A row's weight, scaled so that sums of weights cannot overflow.
CK_SHARED double ck_problem_weight(const ck_problem *problem, int32_t row) {
  const ck_row_set *set = &problem->set;
  return ck_scale(set->weights == NULL ? 1 : set->weights[row], -set->weight_range.high);
}

CK_SHARED void ck_ask_for_step(ck_problem_state *state, ck_step_kind kind, const double *centres,
                               int32_t k, ck_problem_phase then) {
  state->step.kind = kind;
  state->step.centres = centres;
  state->step.k = k;
  state->phase = then;
}

// A team scales a set's rows from `first` to before `end` to unit length if the metric is cosine,
// and widens the set's ranges to hold them. A row of zeros then counts as not finite.
CK_SHARED void ck_scan_rows(const ck_row_set *set, int32_t first, int32_t end) {
  const int32_t columns = set->columns;
  double *cells = set->cells + (int64_t)first * columns;
  CK_TEAM_FOR(i, set->cosine ? end - first : 0) {
    if (!ck_make_unit(cells + (int64_t)i * columns, columns, false))
      cells[(int64_t)i * columns] = NAN;
  }
  ck_team_wait();
  const int32_t step = (int32_t)ck_max(1, ck_team_size() / columns);
  CK_TEAM_FOR(item, step * columns) {
    const int64_t j = item % columns;
    ck_range range = ck_range_empty();
    for (int64_t i = item / columns; i < end - first; i += step)
      range = ck_range_join(range, ck_range_of(cells[i * columns + j]));
    ck_atomic_max(&set->ranges[2 * j], -range.low);
    ck_atomic_max(&set->ranges[2 * j + 1], range.high);
  }
}

// Moves a centre to its cluster's mean, in the columns from `first` on that are `step` apart. Once
// all columns are done, ck_end_update() must follow.
CK_SHARED void ck_update_centre(const ck_problem *problem, int32_t cluster, int32_t first,
                                int32_t step) {
  const ck_cluster_sums *sums = &problem->sums;
  if (problem->stale[cluster] == 0)
    return;
  const ck_double_double weight = ck_cluster_weight(sums, cluster);
  for (int32_t j = first; weight.head != 0 && j < sums->columns; j += step)
    problem->centres[(int64_t)cluster * sums->columns + j] = ck_mean(sums, cluster, j, weight);
}

CK_SHARED void ck_end_update(const ck_problem *problem, int32_t cluster) {
  const int32_t columns = problem->set.columns;
  if (problem->stale[cluster] != 0 && problem->set.cosine)
    (void)ck_make_unit(problem->centres + (int64_t)cluster * columns, columns, true);
  problem->stale[cluster] = 0;
}

// Without weights, the count is also the weight of the moved rows.
CK_SHARED void ck_count_moved_rows(const ck_problem *problem, int32_t count) {
  const ck_cluster_sums *sums = &problem->sums;
  ck_limb_add(&sums->cells[sums->size - 1], count);
  if (problem->set.weights == NULL)
    ck_limb_add(&sums->cells[ck_weight_cell(sums, sums->k)], count);
}

// One row's part of CK_STEP_FIND_MOVES. The back end offers it every centre within the limit.
typedef struct {
  ck_move best;
  double weight;
  double saving;
} ck_move_finder;

// `distance` is the row's from its own centre.
CK_SHARED ck_move_finder ck_start_move(const ck_problem *problem, int32_t row, double distance) {
  const int32_t from = problem->labels[row];
  const double weight = ck_problem_weight(problem, row);
  const ck_move_finder finder = {
      {1 + problem->state.margin, row, from, -1},
      weight,
      ck_removal_saving(distance, weight, problem->cluster_weights[from])};
  return finder;
}

CK_SHARED void ck_offer_move(const ck_problem *problem, ck_move_finder *finder, int32_t to,
                             double distance) {
  const double cost = ck_addition_cost(distance, finder->weight, problem->cluster_weights[to]);
  if (finder->saving > 0)
    ck_keep_better_move(&finder->best, to, cost / finder->saving);
}

CK_SHARED void ck_end_move(const ck_problem *problem, const ck_move_finder *finder) {
  problem->targets[finder->best.row] = finder->best.to;
  problem->distances[finder->best.row] = finder->best.ratio;
}

#endif
