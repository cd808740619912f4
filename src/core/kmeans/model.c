// Allocates a model, moves and downloads its centres, and reads its weights.
#include "core/kmeans/model.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/distributed/collectives.h"
#include "core/kmeans/params.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"

ck_status ck_model_open(ck_scope *scope, ck_model *model) {
  const ck_dataset *data = model->data;
  model->centres = CK_ALLOC(scope, double, (int64_t)model->k * data->matrix.columns);
  CK_TRY(ck_sums_open(scope, data, data->ranges, data->matrix.columns, model->k, &model->sums));
  model->relocated = CK_ALLOC_HOST(scope, int32_t, model->k);
  model->host_weights =
      CK_ALLOC_HOST(scope, int64_t, model->sums.size - ck_weight_cell(&model->sums, 0));
  return ck_scope_check(scope);
}

ck_matrix ck_centres_of(const ck_model *model) {
  return ck_doubles(model->centres, model->k, model->data->matrix.columns);
}

ck_status ck_gather_centres(const ck_model *model, const int32_t *picks, int32_t count,
                            double *to) {
  return ck_gather(model->data, ck_centres_of(model), picks, count, to);
}

ck_status ck_copy_centres(const ck_model *model, const double *from, double *to) {
  const ck_dataset *data = model->data;
  return data->ops->matrix.gather(data->backend, ck_doubles(from, model->k, data->matrix.columns),
                                  (ck_span){0, model->k, NULL}, to);
}

ck_status ck_move_centres(const ck_model *model) {
  const ck_dataset *data = model->data;
  CK_TRY(data->ops->kmeans.means(data->backend, model->sums, model->centres));
  if (data->metric != CK_METRIC_COSINE)
    return CK_OK;
  return data->ops->matrix.normalise(data->backend, ck_centres_of(model),
                                     (ck_span){0, model->k, NULL}, NULL);
}

ck_status ck_download_centres(const ck_model *model, ck_fit *fit) {
  const ck_dataset *data = model->data;
  const int64_t cells = (int64_t)model->k * data->matrix.columns;
  CK_TRY(data->ops->matrix.transpose(data->backend, ck_centres_of(model), -data->shift,
                                     model->by_column));
  CK_TRY(ck_download(data, fit->centres, model->by_column, CK_BYTES(fit->centres, cells)));
  fit->has_centres = true;
  return CK_OK;
}

ck_status ck_save_checkpoint(ck_model *model) {
  if (model->checkpoint == NULL)
    return CK_OK;
  model->checkpoint_time = ck_seconds();
  return ck_download_centres(model, model->checkpoint);
}

ck_status ck_report_pass(ck_model *model, ck_stage stage, int64_t moved_rows) {
  enum { SECONDS_APART = 2 };
  const ck_hooks *hooks = &model->shards->input->hooks;
  model->passes += model->passes < INT32_MAX;
  if (model->moved == NULL)
    return CK_OK;
  if (ck_all_passes(model) <= CK_RECORDED_PASSES) {
    model->moved[ck_all_passes(model) - 1] = (int32_t)moved_rows;
    model->stages[ck_all_passes(model) - 1] = stage;
  }
  if (hooks->pass != NULL && hooks->pass(hooks->context, ck_all_passes(model), moved_rows) != 0)
    return ck_fail(model->data->backend->error, CK_INTERRUPTED, "Interrupted.");
  return ck_seconds() - model->checkpoint_time < SECONDS_APART ? CK_OK : ck_save_checkpoint(model);
}

ck_status ck_model_distances(const ck_model *model) {
  return ck_set_distances(model->shards, model->number, model->centres, model->k);
}

int32_t ck_all_passes(const ck_model *model) {
  return (int32_t)ck_min(model->earlier_passes + model->passes, INT32_MAX);
}

ck_double_double ck_model_weight(const ck_model *model, int32_t cluster) {
  return ck_exact_read(model->host_weights + (int64_t)cluster * model->sums.weight.limbs,
                       model->sums.weight);
}

// Every row's weight is in some cluster.
ck_double_double ck_total_weight(const ck_model *model) {
  const ck_limb_layout field = model->sums.weight;
  int64_t limbs[CK_WEIGHT_LIMBS] = {0};
  for (int64_t c = 0; c < model->k; c++)
    for (int32_t i = 0; i < field.limbs; i++)
      limbs[i] += model->host_weights[c * field.limbs + i];
  return ck_exact_read(limbs, field);
}
