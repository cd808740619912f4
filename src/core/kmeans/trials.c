// Runs the trials of a search.
#include "core/kmeans/trials.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/batch.h"
#include "core/kmeans/batch_rows.h"
#include "core/kmeans/finish.h"
#include "core/kmeans/inertia.h"
#include "core/kmeans/init_plusplus.h"
#include "core/kmeans/lloyd.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/local/dataset.h"
#include "core/math/exact_sum.h"
#include "core/math/fit_rules.h"
#include "core/math/plusplus.h"
#include "core/math/problem.h"
#include "core/math/rng.h"

#include <string.h>

// A batch is chosen as if it had this many trials, as a search's generations soon do.
enum { USUAL_TRIALS = 16 };

// The most memory for a batch of trials.
#define MAX_BYTES ((int64_t)1 << 30)

static int64_t centre_cells(const ck_model *model) {
  return (int64_t)model->k * model->data->matrix.columns;
}

ck_solution ck_allocate_solution(ck_scope *scope, const ck_model *model) {
  return (ck_solution){.centres = CK_ALLOC_HOST(scope, double, centre_cells(model)),
                       .shares = CK_ALLOC_HOST(scope, double, model->k)};
}

ck_status ck_read_solution(const ck_model *model, ck_solution *solution) {
  const ck_double_double total = ck_total_weight(model);
  for (int32_t c = 0; c < model->k; c++)
    solution->shares[c] = ck_quotient(ck_model_weight(model, c), total);
  CK_TRY(ck_model_distances(model));
  CK_TRY(ck_inertia(model, NULL, &solution->inertia));
  return ck_download(model->data, solution->centres, model->centres,
                     CK_BYTES(model->centres, centre_cells(model)));
}

// Trials are finished even if the fit itself is not, since the inertia at a tolerance would not
// tell close solutions apart.
ck_status ck_open_trial_runner(ck_scope *scope, const ck_model *model, ck_trial_runner *runner) {
  const ck_shard_set *shards = model->shards;
  ck_backend *backend = scope->backend;
  *runner = (ck_trial_runner){.model = model, .params = *model->params};
  runner->params.init = CK_INIT_PLUSPLUS;
  runner->params.tolerance = 0.01;
  if (runner->params.finish == CK_FINISH_NONE)
    runner->params.finish = CK_FINISH_HARTIGAN;
  const ck_problem_shape shape = {.rows = (int32_t)model->data->matrix.rows,
                                  .columns = model->data->matrix.columns,
                                  .k = model->k,
                                  .is_trial = true,
                                  .n_local_trials =
                                      ck_local_trials(runner->params.n_local_trials, model->k),
                                  .count = USUAL_TRIALS};
  if (!ck_may_batch(shards->resources) || model->data->shift != 0 ||
      !ck_should_batch(shards->resources, backend, shape))
    return CK_OK;
  int64_t budget = 0;
  CK_TRY(ck_batch_budget(shards->resources, backend, MAX_BYTES, &budget));
  const int64_t fitting =
      (budget - ck_row_set_bytes(backend, shards->input)) /
      ck_problem_bytes(backend, &runner->params, shards->input->source, model->k, false);
  if (fitting < 1)
    return CK_OK;
  CK_TRY(ck_load_row_sets(scope, shards->input, 1, &runner->rows));
  runner->most_at_once = runner->rows.usable ? (int32_t)fitting : 0;
  return CK_OK;
}

static ck_status run_on_shards(ck_scope *scope, const ck_trial_runner *runner, ck_trial *trial) {
  const ck_model *like = runner->model;
  ck_model model = {.shards = like->shards,
                    .data = like->data,
                    .number = CK_TRIAL_MODEL,
                    .params = &runner->params,
                    .profile = like->profile,
                    .k = like->k,
                    .tolerance = runner->params.tolerance,
                    .max_updates = runner->params.max_updates};
  ck_random random = trial->random;
  CK_TRY(ck_model_open(scope, &model));
  CK_TRY(trial->draws ? ck_init_plusplus(&model, &random)
                      : ck_upload(model.data, model.centres, trial->solution.centres,
                                  CK_BYTES(model.centres, centre_cells(&model))));
  CK_TRY(ck_lloyd(&model));
  if (ck_is_to_finish(runner->params.finish, model.ending))
    CK_TRY(ck_finish(&model));
  trial->passes = model.passes;
  return ck_read_solution(&model, &trial->solution);
}

static ck_status run_alone(const ck_trial_runner *runner, ck_trial *trial) {
  ck_scope scope = ck_scope_open(runner->model->data->backend);
  return ck_scope_close(&scope, run_on_shards(&scope, runner, trial));
}

static void read_problem(const ck_batch *batch, const ck_problem *problem, ck_trial *trial) {
  ck_solution *solution = &trial->solution;
  const ck_double_double *masses = ck_batch_result(batch, problem->masses);
  memcpy(solution->centres, ck_batch_result(batch, problem->centres),
         (size_t)CK_BYTES(solution->centres, (int64_t)problem->k * problem->set.columns));
  for (int32_t c = 0; c < problem->k; c++)
    solution->shares[c] = ck_quotient(masses[c], problem->set.total_weight);
  solution->inertia = problem->state.inertia;
  trial->passes = problem->state.passes;
}

static ck_status run_in_batch(ck_scope *scope, const ck_trial_runner *runner, ck_trial *trials,
                              int32_t count) {
  ck_problem_spec *specs = CK_ALLOC_HOST(scope, ck_problem_spec, count);
  CK_TRY(ck_scope_check(scope));
  for (int32_t i = 0; i < count; i++)
    specs[i] = (ck_problem_spec){&runner->rows, runner->model->k, trials[i].random,
                                 trials[i].draws ? NULL : trials[i].solution.centres, true};
  ck_batch batch;
  CK_TRY(ck_run_batch(scope, &runner->params, specs, count, false, &batch));
  runner->model->profile->batches++;
  for (int32_t i = 0; i < count; i++)
    if (batch.problems[i].state.phase == CK_PROBLEM_DONE)
      read_problem(&batch, &batch.problems[i], &trials[i]);
    else
      CK_TRY(run_alone(runner, &trials[i]));
  return CK_OK;
}

ck_status ck_run_trials(const ck_trial_runner *runner, ck_trial *trials, int32_t *count) {
  *count = (int32_t)ck_clamp(runner->most_at_once, 1, *count);
  if (runner->most_at_once == 0)
    return run_alone(runner, trials);
  ck_scope scope = ck_scope_open(runner->model->shards->reader);
  return ck_scope_close(&scope, run_in_batch(&scope, runner, trials, *count));
}
