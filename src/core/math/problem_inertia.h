// The sums of squares and the sizes that a problem (math/problem.h) reports. Each sum is exact
// until its one rounding.
#ifndef CK_CORE_MATH_PROBLEM_INERTIA_H
#define CK_CORE_MATH_PROBLEM_INERTIA_H

#include "core/base/base.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "core/math/problem.h"
#include "core/math/team.h"

#include <math.h>

// Sums the rows' weighted distances: by cluster into `by_cluster` unless that is NULL, and in all.
// It declines the problem if they span too many bits.
CK_SHARED ck_double_double ck_sum_distances(const ck_problem *problem, ck_problem_state *state,
                                            ck_double_double *by_cluster) {
  const ck_row_set *set = &problem->set;
  const int32_t k = problem->k;
  ck_range range = ck_range_empty();
  CK_TEAM_FOR(row, set->rows) {
    range = ck_range_join(range, ck_range_of(problem->distances[row]));
  }
  range.low = (int32_t)ck_team_min(range.low) + (set->weights == NULL ? 0 : set->weight_range.low);
  range.high =
      (int32_t)ck_team_max(range.high) + (set->weights == NULL ? 0 : set->weight_range.high);
  const ck_limb_layout layout = ck_limbs_for(range, 0, 1);
  const int64_t limbs = layout.limbs;
  if (limbs > CK_DISTANCE_LIMBS) {
    state->phase = CK_PROBLEM_DECLINED;
    return state->inertia;
  }
  int64_t *all = problem->tallies + k * limbs;
  ck_team_fill(problem->tallies, 0, (k + 1) * layout.limbs);
  CK_TEAM_FOR(row, set->rows) {
    const ck_binary weight = ck_row_weight(set->weights, row);
    if (weight.digits != 0)
      ck_exact_add(problem->tallies + problem->labels[row] * limbs, layout, problem->distances[row],
                   weight, 1);
  }
  ck_team_wait();
  CK_TEAM_FOR(c, k) {
    if (by_cluster != NULL)
      by_cluster[c] = ck_exact_read(problem->tallies + c * limbs, layout);
    for (int64_t i = 0; i < limbs; i++)
      ck_limb_add(&all[i], problem->tallies[c * limbs + i]);
  }
  ck_team_wait();
  return ck_exact_read(all, layout);
}

CK_SHARED void ck_count_clusters(const ck_problem *problem) {
  const ck_cluster_sums *sums = &problem->sums;
  const bool weighted = problem->set.weights != NULL;
  CK_TEAM_FOR(row, weighted ? problem->set.rows : 0) {
    ck_atomic_add(&problem->sizes[problem->labels[row]], 1);
  }
  CK_TEAM_FOR(c, problem->k) {
    problem->masses[c] = ck_cluster_weight(sums, c);
    if (!weighted)
      problem->sizes[c] = sums->cells[ck_weight_cell(sums, c)];
  }
}

CK_SHARED void ck_find_grand_mean(const ck_problem *problem, double *mean) {
  const ck_cluster_sums *sums = &problem->sums;
  ck_team_wait();
  CK_TEAM_FOR(i, sums->width) {
    int64_t limb = 0;
    for (int32_t c = 0; c < problem->k; c++)
      limb += sums->cells[c * sums->width + i];
    problem->tallies[i] = limb;
  }
  ck_team_wait();
  CK_TEAM_FOR(j, sums->columns) {
    mean[j] =
        ck_quotient(ck_exact_read(problem->tallies, sums->layouts[j]), problem->set.total_weight);
  }
}

// The rows' distances must be those from their centres.
CK_SHARED void ck_sum_inertia(const ck_problem *problem, ck_problem_state *state) {
  state->phase = CK_PROBLEM_DONE;
  state->inertia = ck_sum_distances(problem, state, problem->inertias);
  ck_count_clusters(problem);
  if (problem->wants_average) {
    CK_TEAM_FOR(row, problem->set.rows) {
      problem->distances[row] = sqrt(problem->distances[row]);
    }
    state->average_distance =
        ck_quotient(ck_sum_distances(problem, state, NULL), problem->set.total_weight);
  }
  if (problem->wants_totss && state->phase == CK_PROBLEM_DONE) {
    ck_find_grand_mean(problem, problem->saved_centres);
    ck_ask_for_step(state, CK_STEP_DISTANCES, problem->saved_centres, 1, CK_PROBLEM_SUMMING_TOTAL);
  }
}

CK_SHARED void ck_sum_total(const ck_problem *problem, ck_problem_state *state) {
  state->phase = CK_PROBLEM_DONE;
  const ck_double_double total = ck_sum_distances(problem, state, NULL);
  state->totss = ck_as_double(total);
}

#endif
