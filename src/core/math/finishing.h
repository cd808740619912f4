// Decides the steps of finishing. Lloyd's iteration runs on to a fixed point, and then come rounds
// of single moves, each followed by a pass, until no move gains. Near a limit it runs plain passes
// to a new fixed point, and failing that returns to the last one. So once a fit has reached a fixed
// point, it also ends at one.
#ifndef CK_CORE_MATH_FINISHING_H
#define CK_CORE_MATH_FINISHING_H

#include "core/base/base.h"
#include "core/math/fit_rules.h"

#include <string.h>

// A job is large if rows * (columns + 10) * (k + 50), which follows the time of a pass, exceeds
// this. A large job may spend three quarters of its earlier passes again. The help of kmeans_cuda()
// states these limits and the next two.
#define CK_LARGE_JOB 2e9

enum {
  // A round of single moves counts as this many passes towards that limit. Much of it runs on the
  // host, so beside a GPU's passes it is slow.
  CK_ROUND_PASSES = 16,
  // Rounding errors can make rounds undo each other, so even a small job has a limit.
  CK_MAX_ROUNDS = 1000,
  // Rounds stop this many passes before a limit, which is usually enough to reach a fixed point.
  CK_RESERVED_PASSES = 4
};

typedef enum {
  CK_CENTRES_STAY,
  CK_CENTRES_TO_MEANS,
  CK_CENTRES_SAVE,   // copy them aside, as the latest fixed point
  CK_CENTRES_RESTORE // copy those back
} ck_centres_action;

typedef enum { CK_THEN_PASS, CK_THEN_ROUND, CK_THEN_END } ck_sequel;

// What the caller is to do next: first with the centres, and then the rest.
typedef struct {
  ck_centres_action centres;
  ck_sequel then;
  ck_stage stage; // of a pass
} ck_finishing_step;

typedef enum { CK_CONVERGING, CK_IN_ROUND, CK_IN_LATER_PASS, CK_RETURNING } ck_finishing_phase;

typedef struct {
  ck_finishing_phase phase;
  ck_ending ending;
  int32_t passes;
  int32_t rounds;
  int64_t updates_left; // of the centres, by `max_updates`
  int64_t work_left;    // in passes
  int64_t reserved;     // updates
  bool moves_rows;      // whether there are rounds at all
  bool at_fixed_point;
  bool round_moved; // whether a round before the latest pass moved a row
} ck_finishing;

CK_SHARED bool ck_is_large_job(int64_t rows, int32_t columns, int32_t k) {
  return (double)rows * (columns + 10) * (k + 50) > CK_LARGE_JOB;
}

// `limited` says whether the limit for large jobs applies, and `passes` is how many the fit has
// had.
CK_SHARED ck_finishing ck_start_finishing(int64_t updates_left, bool limited, int64_t passes,
                                          bool moves_rows) {
  ck_finishing state;
  memset(&state, 0, sizeof state);
  state.updates_left = updates_left;
  state.work_left = limited ? ck_ceil_div(3 * passes, 4) : INT64_MAX;
  state.moves_rows = moves_rows;
  return state;
}

CK_SHARED bool ck_finishing_allows(const ck_finishing *state, int64_t passes) {
  return state->updates_left >= passes && state->work_left >= passes;
}

CK_SHARED ck_ending ck_finishing_limit(const ck_finishing *state, int64_t passes) {
  return state->updates_left < passes ? CK_ENDED_FINISHING_AT_MAX_UPDATES
                                      : CK_ENDED_FINISHING_AT_WORK_LIMIT;
}

CK_SHARED ck_finishing_step ck_finishing_does(ck_finishing *state, ck_centres_action centres,
                                              ck_sequel then) {
  if (then == CK_THEN_PASS) {
    state->updates_left--;
    state->work_left--;
    state->passes += state->passes < INT32_MAX;
  }
  const ck_finishing_step step = {centres, then,
                                  state->round_moved ? CK_STAGE_SINGLE_MOVES : CK_STAGE_FINISHING};
  return step;
}

// Chooses between a round, a plain pass and the end. It keeps one pass in reserve, for the return
// to the latest fixed point.
CK_SHARED ck_finishing_step ck_finishing_turn(ck_finishing *state) {
  const bool has_round = state->rounds < CK_MAX_ROUNDS &&
                         state->work_left >= CK_ROUND_PASSES + 2 + CK_RESERVED_PASSES &&
                         (state->at_fixed_point || state->updates_left > state->reserved + 1);
  state->ending = ck_finishing_limit(state, 2);
  state->round_moved = false;
  state->phase = CK_IN_LATER_PASS;
  if (state->at_fixed_point && !has_round)
    return ck_finishing_does(state, CK_CENTRES_STAY, CK_THEN_END);
  if (!state->at_fixed_point && !ck_finishing_allows(state, 2)) {
    state->phase = CK_RETURNING;
    return ck_finishing_does(state, CK_CENTRES_RESTORE, CK_THEN_PASS);
  }
  if (!has_round)
    return ck_finishing_does(state, CK_CENTRES_TO_MEANS, CK_THEN_PASS);
  state->phase = CK_IN_ROUND;
  state->work_left -= CK_ROUND_PASSES;
  return ck_finishing_does(state, state->at_fixed_point ? CK_CENTRES_SAVE : CK_CENTRES_TO_MEANS,
                           CK_THEN_ROUND);
}

// `moved` says whether the latest pass or round moved a row of positive weight.
CK_SHARED ck_finishing_step ck_next_finishing_step(ck_finishing *state, bool moved) {
  switch (state->phase) {
  case CK_CONVERGING:
    if (moved && ck_finishing_allows(state, 1))
      return ck_finishing_does(state, CK_CENTRES_TO_MEANS, CK_THEN_PASS);
    state->ending = moved ? ck_finishing_limit(state, 1) : CK_ENDED_AT_FIXED_POINT;
    if (moved || !state->moves_rows)
      return ck_finishing_does(state, CK_CENTRES_STAY, CK_THEN_END);
    state->at_fixed_point = true;
    state->reserved = ck_min(CK_RESERVED_PASSES, state->updates_left / 2);
    return ck_finishing_turn(state);
  case CK_IN_ROUND:
    if (state->at_fixed_point && !(moved && ck_finishing_allows(state, 2))) {
      state->ending = moved ? state->ending : CK_ENDED_WITHOUT_MOVES;
      return ck_finishing_does(state, CK_CENTRES_RESTORE, CK_THEN_END);
    }
    state->round_moved = moved;
    state->phase = CK_IN_LATER_PASS;
    return ck_finishing_does(state, CK_CENTRES_STAY, CK_THEN_PASS);
  case CK_IN_LATER_PASS:
    state->at_fixed_point = !state->round_moved && !moved;
    // If the pass has undone every move, the gains were rounding errors.
    state->rounds = state->round_moved && !moved
                        ? (int32_t)CK_MAX_ROUNDS
                        : (int32_t)ck_min(state->rounds + 1, CK_MAX_ROUNDS);
    return ck_finishing_turn(state);
  default:
    return ck_finishing_does(state, CK_CENTRES_STAY, CK_THEN_END);
  }
}

// What a fit reports as moved by its last pass, which moved `share`. The pass that returns to a
// fixed point does not count.
CK_SHARED double ck_finished_share(const ck_finishing *state, double share) {
  return state->phase == CK_CONVERGING ? share : 0;
}

#endif
