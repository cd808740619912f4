// The rounds of single moves of a problem (math/problem.h).
#ifndef CK_CORE_MATH_PROBLEM_MOVES_H
#define CK_CORE_MATH_PROBLEM_MOVES_H

#include "core/base/base.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/problem.h"
#include "core/math/team.h"
#include "core/math/transfer.h"

CK_SHARED void ck_start_round(const ck_problem *problem, ck_problem_state *state) {
  int64_t lightest = INT64_MAX;
  CK_TEAM_FOR(c, problem->k) {
    const ck_double_double weight = ck_cluster_weight(&problem->sums, c);
    const double scaled = ck_scale(weight.head, weight.exponent - problem->set.weight_range.high);
    problem->peak_weights[c] = problem->cluster_weights[c] = scaled;
    lightest = ck_min(lightest, (int64_t)ck_bits(scaled));
  }
  state->lightest = ck_from_bits((uint64_t)ck_team_min(lightest));
  state->scans = 0;
  ck_ask_for_step(state, CK_STEP_FIND_MOVES, problem->centres, problem->k,
                  CK_PROBLEM_SELECTING_MOVES);
}

CK_SHARED int32_t ck_count_below(const int64_t *keys, int32_t count, int64_t limit) {
  int32_t below = 0;
  CK_TEAM_FOR(i, count) {
    below += keys[i] < limit;
  }
  return (int32_t)ck_team_sum(below);
}

// The `place`th lowest key, from 1, by bisection between the lowest and a value above all.
CK_SHARED int64_t ck_nth_key(const int64_t *keys, int32_t count, int32_t place, int64_t low,
                             int64_t high) {
  for (int32_t below_high = count; high - low > 1 && below_high > place;) {
    const int64_t middle = low + (high - low) / 2;
    const int32_t below = ck_count_below(keys, count, middle);
    low = below < place ? middle : low;
    high = below < place ? high : middle;
    below_high = below < place ? below_high : below;
  }
  int64_t highest = 0;
  CK_TEAM_FOR(i, count) {
    highest = ck_max(highest, keys[i] < high ? keys[i] : 0);
  }
  return ck_team_max(highest);
}

// Lists the rows of the lowest ratios as the round's candidates, and among equals the lowest rows.
// Returns false if no move gains. Ratios are not negative, so they order as their bits do.
CK_SHARED bool ck_select_moves(const ck_problem *problem, ck_problem_state *state) {
  const int32_t rows = problem->set.rows;
  const double *ratios = problem->distances;
  int32_t own = 0;
  int64_t lowest = INT64_MAX;
  CK_TEAM_FOR(row, rows) {
    own += problem->targets[row] >= 0;
    lowest = ck_min(lowest, (int64_t)ck_bits(ratios[row]));
  }
  lowest = ck_team_min(lowest);
  if (!ck_move_gains(ck_from_bits((uint64_t)lowest)))
    return false;
  int64_t *keys = problem->by_row;
  int64_t *next_key = keys + ck_team_sum_before(own);
  CK_TEAM_FOR(row, rows) {
    if (problem->targets[row] >= 0)
      *next_key++ = (int64_t)ck_bits(ratios[row]);
  }
  const int32_t found = (int32_t)ck_team_sum(own);
  const int32_t capacity = (int32_t)ck_move_capacity(rows, problem->set.columns, problem->k);
  state->candidates = (int32_t)ck_min(found, capacity);
  const int64_t last =
      ck_nth_key(keys, found, state->candidates, lowest, (int64_t)ck_bits(1 + state->margin));
  const double highest = ck_from_bits((uint64_t)last);
  state->margin = ck_next_move_margin(state->margin, found >= capacity, highest);

  // A row without a target has a ratio above `highest`.
  const int32_t ties = state->candidates - ck_count_below(keys, found, last);
  int32_t below = 0;
  int32_t equal = 0;
  CK_TEAM_FOR_RUN(row, rows) {
    below += ratios[row] < highest;
    equal += ratios[row] == highest;
  }
  equal = (int32_t)ck_team_sum_before(equal);
  ck_move *next = problem->moves + ck_team_sum_before(below) + ck_min(equal, ties);
  CK_TEAM_FOR_RUN(row, rows) {
    if (ratios[row] < highest || (ratios[row] == highest && equal++ < ties)) {
      const ck_move move = {ratios[row], row, problem->labels[row], problem->targets[row]};
      *next++ = move;
    }
  }
  ck_team_fill(problem->tallies, 0, problem->k);
  return true;
}

// Copies all that moves change in the clusters.
CK_SHARED void ck_copy_clusters(const ck_transfer *to, const ck_transfer *from, int32_t k) {
  CK_TEAM_FOR(i, k * to->columns) {
    const int32_t c = i / to->columns;
    to->centres[c * to->stride + i % to->columns] =
        from->centres[c * from->stride + i % to->columns];
  }
  CK_TEAM_FOR(c, k) {
    to->cluster_weights[c] = from->cluster_weights[c];
    to->peak_weights[c] = from->peak_weights[c];
    to->changed_at[c] = from->changed_at[c];
  }
  ck_team_wait();
}

// Goes through the candidates once, and returns whether any moved. Each move must wait for the one
// before, so the clusters are kept in the team's own memory if they fit. An odd stride spreads the
// centres over its banks.
CK_SHARED bool ck_scan_moves(const ck_problem *problem, ck_problem_state *state) {
  const ck_row_set *set = &problem->set;
  const int32_t k = problem->k;
  const ck_transfer stored = {set->columns,
                              state->candidates,
                              problem->moves,
                              set->cells,
                              false,
                              set->weights,
                              -set->weight_range.high,
                              problem->centres,
                              set->columns,
                              problem->cluster_weights,
                              problem->peak_weights,
                              problem->tallies};
  ck_transfer transfer = stored;
  double *own = ck_team_memory(k * ((set->columns | 1) + 3));
  if (own != NULL) {
    transfer.cluster_weights = own;
    transfer.peak_weights = transfer.cluster_weights + k;
    transfer.changed_at = (int64_t *)(transfer.peak_weights + k);
    transfer.centres = (double *)(transfer.changed_at + k);
    transfer.stride = set->columns | 1;
    ck_copy_clusters(&transfer, &stored, k);
  }
  const bool moved = ck_transfer_scan(&transfer, state->scans++);
  if (own != NULL)
    ck_copy_clusters(&stored, &transfer, k);
  CK_TEAM_FOR(c, k) {
    problem->stale[c] |= stored.changed_at[c] > 0;
  }
  return moved;
}

#endif
