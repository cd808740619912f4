// Labels rows by their nearest among given centres.
#include "core/distributed/shard_set.h"

static ck_status label(ck_scope *scope, ck_team *team, const double *given, int32_t k,
                       int32_t *labels, double *distances) {
  const ck_data *home = &team->home;
  double *centres = CK_TAKE(scope, double, (int64_t)k * home->matrix.columns);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_put_centres(home, given, k, false, centres));
  ck_task task = ck_task_of(team, CK_TASK_ASSIGN, 0, centres, k);
  task.order.flags = distances == NULL ? 0 : CK_MEASURING;
  CK_TRY(ck_ask_all(team, task));
  CK_TRY(ck_fetch_labels(team, 0, labels));
  if (distances == NULL)
    return CK_OK;
  CK_TRY(ck_fetch_distances(team, distances));
  for (int64_t i = 0; i < home->matrix.rows; i++)
    distances[i] = ck_unsquared(home, distances[i]);
  return CK_OK;
}

ck_status ck_predict(const ck_engine *engine, const ck_input *input, const double *centres,
                     int32_t k, int32_t *labels, double *distances, ck_error *error) {
  const ck_needs needs = {.k = k, .models = 1};
  if (input->source->rows == 0)
    return CK_OK;
  ck_team team;
  ck_status status = ck_team_open(&team, engine, input, &needs, error);
  if (status == CK_OK)
    status = ck_team_load(&team, &needs, centres, k);
  ck_scope scope = ck_scope_open(team.home.backend);
  if (status == CK_OK)
    status = ck_scope_close(&scope, label(&scope, &team, centres, k, labels, distances));
  return ck_team_close(&team, NULL, status);
}
