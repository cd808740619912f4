// Takes a problem (math/problem.h) from one row step to the next: through its start, Lloyd's
// iteration and finishing, to its sums of squares.
//
// Every thread of the team has its own copy of the state, and changes it in the same way.
#ifndef CK_CORE_MATH_PROBLEM_FIT_H
#define CK_CORE_MATH_PROBLEM_FIT_H

#include "core/base/base.h"
#include "core/math/cluster_sums.h"
#include "core/math/finishing.h"
#include "core/math/fit_rules.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/problem.h"
#include "core/math/problem_inertia.h"
#include "core/math/problem_init.h"
#include "core/math/problem_moves.h"
#include "core/math/team.h"
#include "core/math/transfer.h"

CK_SHARED void ck_start_pass(const ck_problem *problem, ck_problem_state *state, ck_stage stage) {
  const ck_cluster_sums *sums = &problem->sums;
  ck_team_fill(sums->cells + ck_weight_cell(sums, sums->k), 0, sums->weight.limbs + 1);
  state->stage = stage;
  state->relocations = 0;
  ck_ask_for_step(state, CK_STEP_ASSIGN, problem->centres, problem->k, CK_PROBLEM_ENDING_PASS);
}

CK_SHARED void ck_end_fit(const ck_problem *problem, ck_problem_state *state) {
  ck_ask_for_step(state, CK_STEP_OWN_DISTANCES, problem->centres, problem->k,
                  CK_PROBLEM_SUMMING_INERTIA);
}

// `moved` says whether the latest pass or round moved a row.
CK_SHARED void ck_go_on_finishing(const ck_problem *problem, ck_problem_state *state, bool moved) {
  const int32_t cells = problem->k * problem->set.columns;
  const ck_finishing_step step = ck_next_finishing_step(&state->finishing, moved);
  ck_team_wait();
  if (step.centres == CK_CENTRES_SAVE)
    ck_team_copy(problem->saved_centres, problem->centres, cells);
  if (step.centres == CK_CENTRES_RESTORE)
    ck_team_copy(problem->centres, problem->saved_centres, cells);
  state->step.to_means = step.centres == CK_CENTRES_TO_MEANS;
  if (step.then == CK_THEN_PASS) {
    ck_start_pass(problem, state, step.stage);
  } else if (step.then == CK_THEN_ROUND) {
    ck_start_round(problem, state);
  } else {
    state->ending = state->finishing.ending;
    state->moved_share = ck_finished_share(&state->finishing, state->moved_share);
    ck_end_fit(problem, state);
  }
}

CK_SHARED bool ck_is_cluster_empty(const ck_problem *problem, int32_t cluster) {
  const ck_cluster_sums *sums = &problem->sums;
  return ck_is_empty(sums->cells + ck_weight_cell(sums, 0), sums->weight, cluster);
}

// Gives each empty cluster, in order, the farthest row of another cluster, the farthest first. The
// rows that this moves count as moved by the current pass.
CK_SHARED void ck_relocate(const ck_problem *problem, ck_problem_state *state) {
  const ck_row_set *set = &problem->set;
  int64_t *farthest = problem->tallies; // the bits of each cluster's largest distance
  ck_team_fill(farthest, 0, problem->k);
  CK_TEAM_FOR(row, set->rows) {
    if (set->weights != NULL && set->weights[row] == 0)
      problem->distances[row] = 0;
    ck_atomic_max(&farthest[problem->labels[row]], (int64_t)ck_bits(problem->distances[row]));
  }
  state->phase = CK_PROBLEM_DECLINED;
  for (int32_t c = 0; c < problem->k; c++) {
    if (!ck_is_cluster_empty(problem, c))
      continue;
    int64_t largest = 0;
    ck_team_wait();
    CK_TEAM_FOR(other, problem->k) {
      largest = ck_max(largest, farthest[other]);
    }
    largest = ck_team_max(largest);
    if (largest == 0)
      break;
    int64_t lowest = INT32_MAX;
    CK_TEAM_FOR(row, set->rows) {
      if ((int64_t)ck_bits(problem->distances[row]) == largest &&
          farthest[problem->labels[row]] != 0)
        lowest = ck_min(lowest, row);
    }
    lowest = ck_team_min(lowest);
    if (ck_is_first_thread())
      farthest[problem->labels[lowest]] = 0;
    ck_place_centre(problem, c, (int32_t)lowest);
    ck_ask_for_step(state, CK_STEP_ASSIGN, problem->centres, problem->k, CK_PROBLEM_ENDING_PASS);
  }
}

// Returns whether finishing is to take the next step.
CK_SHARED bool ck_end_pass(const ck_problem *problem, ck_problem_state *state) {
  const ck_cluster_sums *sums = &problem->sums;
  const ck_row_set *set = &problem->set;
  bool empty = false;
  CK_TEAM_FOR(c, problem->may_be_empty ? 0 : problem->k) {
    empty = empty || ck_is_cluster_empty(problem, c);
  }
  if (ck_team_any(empty)) {
    if (state->relocations++ < CK_FARTHEST_ATTEMPTS)
      ck_ask_for_step(state, CK_STEP_OWN_DISTANCES, problem->centres, problem->k,
                      CK_PROBLEM_RELOCATING);
    else
      state->phase = CK_PROBLEM_DECLINED;
    return false;
  }
  if (ck_is_first_thread() && state->passes < problem->recorded)
    problem->record[state->passes] =
        4 * (int32_t)ck_min(sums->cells[sums->size - 1], set->rows) + (int32_t)state->stage;
  const int32_t updates = state->passes++;
  state->moved_share = ck_share_moved(ck_cluster_weight(sums, sums->k), set->total_weight);
  if (state->stage != CK_STAGE_FITTING)
    return true;
  state->ending = ck_lloyd_ending(state->moved_share, problem->tolerance);
  if (ck_is_to_finish(problem->finish, state->ending)) {
    const bool hartigan = problem->finish == CK_FINISH_HARTIGAN;
    state->finishing =
        ck_start_finishing(problem->max_updates - updates,
                           hartigan && ck_is_large_job(set->rows, set->columns, problem->k),
                           state->passes, hartigan && !set->cosine && problem->k > 1);
    return true;
  }
  state->step.to_means = state->ending == CK_ENDED_AT_MAX_UPDATES && updates < problem->max_updates;
  if (state->step.to_means)
    ck_start_pass(problem, state, CK_STAGE_FITTING);
  else
    ck_end_fit(problem, state);
  return false;
}

// Runs the phase that the problem is in, once the row step that it asked for has been run. It
// returns when it needs another row step, or with CK_STEP_NONE after a bounded amount of work.
CK_SHARED void ck_advance_problem(ck_problem *problem) {
  ck_problem_state state = problem->state;
  state.step.kind = CK_STEP_NONE;
  state.step.to_means = false;
  bool finishing_goes_on = false;
  bool moved = false;
  switch (state.phase) {
  case CK_PROBLEM_SEEDING:
    if (state.placed < problem->k)
      ck_seed_problem(problem, &state);
    if (state.placed == problem->k)
      ck_start_pass(problem, &state, CK_STAGE_FITTING);
    break;
  case CK_PROBLEM_ENDING_PASS:
    finishing_goes_on = ck_end_pass(problem, &state);
    moved = state.moved_share > 0;
    break;
  case CK_PROBLEM_RELOCATING:
    ck_relocate(problem, &state);
    break;
  case CK_PROBLEM_SELECTING_MOVES:
    state.phase = CK_PROBLEM_SCANNING_MOVES;
    finishing_goes_on = !ck_select_moves(problem, &state);
    break;
  case CK_PROBLEM_SCANNING_MOVES:
    moved = ck_scan_moves(problem, &state);
    finishing_goes_on = !moved || state.scans == CK_MAX_SCANS;
    moved = moved || state.scans > 1;
    break;
  case CK_PROBLEM_SUMMING_INERTIA:
    ck_sum_inertia(problem, &state);
    break;
  default:
    ck_sum_total(problem, &state);
  }
  if (finishing_goes_on)
    ck_go_on_finishing(problem, &state, moved);
  ck_team_wait();
  if (ck_is_first_thread())
    problem->state = state;
  ck_team_wait();
}

#endif
