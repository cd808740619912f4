// Runs Lloyd's iteration on to a fixed point, and then rounds of single moves, each followed by a
// pass, until no move gains. Near a limit it runs plain passes to a new fixed point, and failing
// that returns to the last one. So once a fit has reached a fixed point, it also ends at one.
#include "core/kmeans/finish.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/kmeans/hartigan.h"
#include "core/kmeans/lloyd.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"

#include <math.h>

// A job is large if rows * (columns + 10) * (k + 50), which follows the time of a pass, exceeds
// this. The help of kmeans_cuda() states this limit and the next two.
#define LARGE_JOB 2e9

// A large job may spend this share of its earlier passes again.
#define EXTRA_SHARE 0.75

enum {
  // A round of single moves counts as this many passes towards that limit. Much of it runs on the
  // host, so beside a GPU's passes it is slow.
  ROUND_PASSES = 16,
  // Rounding errors can make rounds undo each other, so even a small job has a limit.
  MAX_ROUNDS = 1000,
  // Rounds stop this many passes before a limit, which is usually enough to reach a fixed point.
  RESERVED_PASSES = 4
};

// What finishing may still spend.
typedef struct {
  int64_t updates; // of the centres, by `max_updates`
  int64_t work;    // in passes
} budget;

static budget budget_of(const ck_model *model) {
  const ck_matrix *matrix = &model->data->matrix;
  const double size = (double)matrix->rows * (matrix->columns + 10) * (model->k + 50);
  const bool limited = size > LARGE_JOB && model->params->finish != CK_FINISH_LLOYD_UNLIMITED;
  return (budget){model->max_updates - (model->passes - 1),
                  limited ? (int64_t)ceil(EXTRA_SHARE * ck_all_passes(model)) : INT64_MAX};
}

static bool allows(budget left, int64_t passes) {
  return left.updates >= passes && left.work >= passes;
}

static ck_ending limit_reached(budget left, int64_t passes) {
  return left.updates < passes ? CK_ENDED_FINISHING_AT_MAX_UPDATES
                               : CK_ENDED_FINISHING_AT_WORK_LIMIT;
}

static ck_status run_pass(ck_model *model, budget *left, ck_stage stage, double started) {
  left->updates--;
  left->work--;
  model->finishing_passes += model->finishing_passes < INT32_MAX;
  return ck_run_pass(model, stage, started);
}

static ck_status run_to_fixed_point(ck_model *model, budget *left) {
  while (!ck_moved_nothing(model) && allows(*left, 1)) {
    const double started = ck_seconds();
    CK_TRY(ck_move_centres(model));
    CK_TRY(run_pass(model, left, CK_STAGE_FINISHING, started));
  }
  model->ending = ck_moved_nothing(model) ? CK_ENDED_AT_FIXED_POINT : limit_reached(*left, 1);
  return CK_OK;
}

// Each turn of the loop keeps one pass in reserve, for the return to `fixed_centres`.
static ck_status move_single_rows(ck_scope *scope, ck_model *model, budget *left) {
  double *fixed_centres = CK_ALLOC(scope, double, (int64_t)model->k * model->data->matrix.columns);
  CK_TRY(ck_scope_check(scope));
  double margin = CK_FIRST_MOVE_MARGIN;
  bool at_fixed_point = true;
  const int64_t reserved = ck_min(RESERVED_PASSES, left->updates / 2);
  for (int64_t rounds = 0;; rounds++) {
    const bool has_round = rounds < MAX_ROUNDS &&
                           left->work >= ROUND_PASSES + 2 + RESERVED_PASSES &&
                           (at_fixed_point || left->updates > reserved + 1);
    const bool has_pass = allows(*left, 2);
    model->ending = limit_reached(*left, 2);
    if (at_fixed_point ? !has_round : !has_pass)
      break;
    const double started = ck_seconds();
    CK_TRY(at_fixed_point ? ck_copy_centres(model, model->centres, fixed_centres)
                          : ck_move_centres(model));
    bool moved = false;
    if (has_round) {
      left->work -= ROUND_PASSES;
      CK_TRY(ck_move_single_rows(model, &margin, &moved));
    }
    if (at_fixed_point && !(moved && has_pass)) {
      model->ending = moved ? model->ending : CK_ENDED_WITHOUT_MOVES;
      model->profile->later_passes += ck_seconds() - started;
      return ck_copy_centres(model, fixed_centres, model->centres);
    }
    CK_TRY(run_pass(model, left, moved ? CK_STAGE_SINGLE_MOVES : CK_STAGE_FINISHING, started));
    at_fixed_point = !moved && ck_moved_nothing(model);
    // The pass has undone every move, so the gains were rounding errors.
    if (moved && ck_moved_nothing(model))
      rounds = MAX_ROUNDS;
  }
  if (at_fixed_point)
    return CK_OK;
  const double started = ck_seconds();
  CK_TRY(ck_copy_centres(model, fixed_centres, model->centres));
  return run_pass(model, left, CK_STAGE_FINISHING, started);
}

ck_status ck_finish(ck_model *model) {
  budget left = budget_of(model);
  CK_TRY(run_to_fixed_point(model, &left));
  model->moved_share = ck_moved_share(model);
  if (model->ending != CK_ENDED_AT_FIXED_POINT || model->params->finish != CK_FINISH_HARTIGAN ||
      model->data->metric != CK_METRIC_L2 || model->k == 1)
    return CK_OK;
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, move_single_rows(&scope, model, &left));
}
