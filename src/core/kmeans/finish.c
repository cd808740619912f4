// Runs the passes and the rounds of single moves that math/finishing.h asks for, on the shards.
#include "core/kmeans/finish.h"

#include "core/backend/scope.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/kmeans/hartigan.h"
#include "core/kmeans/lloyd.h"
#include "core/kmeans/model.h"
#include "core/math/finishing.h"
#include "core/math/fit_rules.h"
#include "core/math/hartigan.h"

// `*saved` is allocated when it is first needed.
static ck_status act_on_centres(ck_scope *scope, const ck_model *model, ck_centres_action action,
                                double **saved) {
  switch (action) {
  case CK_CENTRES_TO_MEANS:
    return ck_move_centres(model);
  case CK_CENTRES_SAVE:
    if (*saved == NULL)
      *saved = CK_ALLOC(scope, double, (int64_t)model->k * model->data->matrix.columns);
    CK_TRY(ck_scope_check(scope));
    return ck_copy_centres(model, model->centres, *saved);
  case CK_CENTRES_RESTORE:
    return ck_copy_centres(model, *saved, model->centres);
  default:
    return CK_OK;
  }
}

static ck_status run_steps(ck_scope *scope, ck_model *model, ck_finishing *state) {
  double *saved = NULL;
  double margin = CK_FIRST_MOVE_MARGIN;
  bool moved = !ck_moved_nothing(model);
  while (true) {
    const double started = ck_seconds();
    const ck_finishing_step step = ck_next_finishing_step(state, moved);
    CK_TRY(act_on_centres(scope, model, step.centres, &saved));
    if (step.then == CK_THEN_END)
      return CK_OK;
    if (step.then == CK_THEN_ROUND) {
      CK_TRY(ck_move_single_rows(model, &margin, &moved));
      model->profile->later_passes += ck_seconds() - started;
    } else {
      CK_TRY(ck_run_pass(model, step.stage, started));
      moved = !ck_moved_nothing(model);
    }
  }
}

ck_status ck_finish(ck_model *model) {
  const ck_matrix *matrix = &model->data->matrix;
  const bool hartigan = model->params->finish == CK_FINISH_HARTIGAN;
  ck_finishing state = ck_start_finishing(
      model->max_updates - (model->passes - 1),
      hartigan && ck_is_large_job(matrix->rows, matrix->columns, model->k), ck_all_passes(model),
      hartigan && model->data->metric == CK_METRIC_L2 && model->k > 1 &&
          model->size_limits == NULL);
  ck_scope scope = ck_scope_open(model->data->backend);
  CK_TRY(ck_scope_close(&scope, run_steps(&scope, model, &state)));
  model->finishing_passes =
      (int32_t)ck_min((int64_t)model->finishing_passes + state.passes, INT32_MAX);
  model->ending = state.ending;
  model->moved_share = ck_finished_share(&state, ck_moved_share(model));
  return CK_OK;
}
