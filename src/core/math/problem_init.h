// Draws the start of a problem (math/problem.h). It takes the same draws as core/kmeans/init.c and
// init_plusplus.c do on shards, and so places the same centres.
#ifndef CK_CORE_MATH_PROBLEM_INIT_H
#define CK_CORE_MATH_PROBLEM_INIT_H

#include "core/base/base.h"
#include "core/math/fit_rules.h"
#include "core/math/float_bits.h"
#include "core/math/plusplus.h"
#include "core/math/problem.h"
#include "core/math/rng.h"
#include "core/math/team.h"
#include "core/math/weighted_sample.h"

// The most rows that a round of seeding draws.
CK_SHARED int32_t ck_most_draws(ck_init init, int32_t rows, int32_t k, int32_t n_local_trials) {
  return init == CK_INIT_GIVEN    ? 0
         : init == CK_INIT_RANDOM ? 2 * k
                                  : ck_size_pool(rows, k, k, n_local_trials).pool;
}

// Fills pool.draws as math/weighted_sample.h would, but from a running total for every row. It
// leaves `by_row` as zeros. Returns false if no row has a positive sampling weight.
CK_SHARED bool ck_draw_rows(const ck_problem *problem, ck_problem_state *state, int32_t count) {
  const ck_row_set *set = &problem->set;
  const ck_sampler sampler = {set->rows,
                              state->placed == 0 ? NULL : problem->distances,
                              set->weights,
                              -set->weight_range.high,
                              problem->init == CK_INIT_RANDOM,
                              false};
  const ck_random draws = {ck_random_bits(&state->random)};
  int64_t *running = problem->by_row;
  int64_t largest = 0;
  CK_TEAM_FOR(row, set->rows) {
    largest = ck_max(largest, (int64_t)ck_bits(ck_sampling_weight(&sampler, row)));
  }
  const int32_t shift = ck_int_weight_shift(&sampler, ck_from_bits((uint64_t)ck_team_max(largest)));
  int64_t own = 0;
  CK_TEAM_FOR_RUN(row, set->rows) {
    running[row] = own += ck_int_weight(&sampler, shift, row);
  }
  const int64_t before = ck_team_sum_before(own);
  if (before > 0)
    CK_TEAM_FOR_RUN(row, set->rows) {
      running[row] += before;
    }
  const int64_t total = ck_team_sum(own);
  CK_TEAM_FOR(i, count) {
    const int64_t target = (int64_t)ck_mulhi(ck_random_at(draws, i), (uint64_t)total);
    int32_t row = 0;
    for (int32_t left = set->rows; left > 1; left -= left / 2)
      row += running[row + left / 2 - 1] <= target ? left / 2 : 0;
    problem->pool.draws[i] = row;
  }
  ck_team_fill(running, 0, set->rows);
  return total > 0;
}

CK_SHARED void ck_place_centre(const ck_problem *problem, int32_t cluster, int32_t row) {
  const int32_t columns = problem->set.columns;
  ck_team_copy(problem->centres + (int64_t)cluster * columns, ck_set_row(&problem->set, row),
               columns);
}

// Gives each drawn row a slot, which it writes to `by_row`. Returns the number of slots. Those that
// pad it to whole lanes count for nothing.
CK_SHARED int32_t ck_fill_pool(const ck_problem *problem, int32_t draws) {
  const ck_row_set *set = &problem->set;
  const ck_problem_pool pool = problem->pool;
  CK_TEAM_FOR(i, draws) {
    ck_atomic_add(&problem->by_row[pool.draws[i]], 1);
  }
  ck_team_wait();
  int32_t own = 0;
  CK_TEAM_FOR_RUN(row, set->rows) {
    own += problem->by_row[row] > 0;
  }
  int32_t slot = (int32_t)ck_team_sum_before(own);
  CK_TEAM_FOR_RUN(row, set->rows) {
    if (problem->by_row[row] == 0)
      continue;
    pool.counts[slot] = (int32_t)problem->by_row[row];
    pool.distances[slot] = problem->distances[row];
    pool.shares[slot] = CK_WHOLE_SHARE;
    for (int64_t j = 0; j < set->columns; j++)
      pool.cells[j * pool.capacity + slot] = ck_set_row(set, row)[j];
    problem->by_row[row] = slot++;
  }
  const int32_t slots = (int32_t)ck_team_sum(own);
  CK_TEAM_FOR(i, ck_round_up(slots, CK_POOL_LANES) - slots) {
    pool.counts[slots + i] = 0;
    pool.distances[slots + i] = 1;
    pool.shares[slots + i] = 0;
    for (int64_t j = 0; j < set->columns; j++)
      pool.cells[j * pool.capacity + slots + i] = 0;
  }
  ck_team_wait();
  return slots;
}

typedef enum { CK_POOL_GAIN, CK_POOL_PAIRS, CK_POOL_LOWER } ck_pool_use;

// Compares a proposal with every slot. It returns the proposal's gain, or the number of pool rows
// that it is nearer to than their centres are; or it lowers the shares as if it were a centre.
CK_SHARED int64_t ck_compare_with_pool(const ck_problem *problem, int32_t slots, int32_t proposal,
                                       ck_pool_use use) {
#ifdef __CUDA_ARCH__
  enum { LANES = 1 };
#else
  enum { LANES = CK_POOL_LANES };
#endif
  const ck_problem_pool pool = problem->pool;
  const double *centre = ck_set_row(&problem->set, pool.draws[proposal]);
  const int32_t columns = problem->set.columns;
  int64_t sum = 0;
  CK_TEAM_FOR(group, (slots + LANES - 1) / LANES) {
    const int32_t first = group * LANES;
    double distances[LANES] = {0};
    for (int64_t j = 0; j < columns; j++) {
      const double *cells = pool.cells + j * pool.capacity + first;
      CK_UNROLLED
      for (int32_t i = 0; i < LANES; i++)
        distances[i] += (cells[i] - centre[j]) * (cells[i] - centre[j]);
    }
    CK_UNROLLED
    for (int32_t i = 0; i < LANES; i++) {
      const double old = pool.distances[first + i];
      const int64_t left = pool.shares[first + i];
      const int64_t count = pool.counts[first + i];
      const int64_t share = ck_share_left(distances[i] < old ? distances[i] : old, old);
      const int64_t removed = ck_max(left - share, 0);
      sum += count * (use == CK_POOL_PAIRS ? distances[i] < old : removed);
      if (use == CK_POOL_LOWER)
        pool.shares[first + i] = (uint32_t)(left - removed);
    }
  }
  return ck_team_sum(sum);
}

// The number of proposals whose pairs fit. It stops counting when the rest must fit too.
CK_SHARED int32_t ck_fitting_proposals(const ck_problem *problem, ck_pool_size size,
                                       int32_t slots) {
  const int64_t capacity = (int64_t)size.pool * ck_pairs_per_pool_row(problem->n_local_trials);
  int64_t pairs = 0;
  for (int32_t counted = 0; pairs + (int64_t)(size.proposals - counted) * size.pool > capacity;) {
    pairs += ck_compare_with_pool(problem, slots, counted++, CK_POOL_PAIRS);
    if (pairs > capacity) {
      size.proposals = ck_fewer_proposals(size.proposals, problem->n_local_trials);
      pairs = counted = 0;
    }
  }
  return size.proposals;
}

// These two place the centres of one round, and return false if no row could be drawn.
CK_SHARED bool ck_seed_plusplus(const ck_problem *problem, ck_problem_state *state) {
  const ck_problem_pool *pool = &problem->pool;
  const ck_pool_size size =
      ck_size_round(problem->set.rows, problem->k, state->placed, problem->n_local_trials);
  if (!ck_draw_rows(problem, state, size.pool))
    return false;
  const int32_t slots = ck_fill_pool(problem, size.pool);
  const int32_t proposals = ck_fitting_proposals(problem, size, slots);
  for (int32_t next = 0; state->placed < problem->k;) {
    ck_choice choice = ck_start_choice(problem->n_local_trials);
    for (; choice.trials_left > 0 && next < proposals; next++) {
      const uint32_t own = pool->shares[problem->by_row[pool->draws[next]]];
      if (ck_accepts_proposal(&state->random, own))
        ck_consider_proposal(&choice, next,
                             (uint64_t)ck_compare_with_pool(problem, slots, next, CK_POOL_GAIN) -
                                 own);
    }
    const int32_t chosen = ck_chosen_proposal(&choice);
    if (chosen < 0)
      break;
    ck_place_centre(problem, state->placed++, pool->draws[chosen]);
    if (state->placed < problem->k)
      (void)ck_compare_with_pool(problem, slots, chosen, CK_POOL_LOWER);
  }
  return true;
}

CK_SHARED bool ck_seed_randomly(const ck_problem *problem, ck_problem_state *state) {
  const int32_t count = state->placed == 0 ? 1 : 2 * problem->k;
  if (!ck_draw_rows(problem, state, count))
    return false;
  for (int32_t i = 0; i < count && state->placed < problem->k; i++) {
    const int32_t row = problem->pool.draws[i];
    if (ck_team_any(problem->by_row[row] != 0))
      continue;
    if (ck_is_first_thread())
      problem->by_row[row] = 1;
    ck_place_centre(problem, state->placed++, row);
  }
  return true;
}

// Runs one round of seeding. Until all centres are placed, it asks for the distances that the next
// round needs.
CK_SHARED void ck_seed_problem(const ck_problem *problem, ck_problem_state *state) {
  const int32_t before = state->placed;
  const bool drew = before == 0 || problem->init == CK_INIT_RANDOM
                        ? ck_seed_randomly(problem, state)
                        : ck_seed_plusplus(problem, state);
  if (!drew)
    state->phase = CK_PROBLEM_DECLINED;
  else if (state->placed < problem->k)
    ck_ask_for_step(state, before == 0 ? CK_STEP_DISTANCES : CK_STEP_LOWER_DISTANCES,
                    problem->centres + (int64_t)before * problem->set.columns,
                    state->placed - before, CK_PROBLEM_SEEDING);
}

#endif
