// A model's memory, and what can be read from it.
#include "model.h"

ck_status ck_model_open(ck_scope *scope, ck_model *model) {
  const ck_data *data = model->data;
  model->centres = CK_TAKE(scope, double, (int64_t)model->k * data->matrix.columns);
  model->labels = CK_TAKE(scope, int32_t, data->matrix.rows);
  CK_TRY(ck_stats_open(scope, data, data->ranges, data->matrix.columns, model->k, &model->stats));
  model->tail = CK_TAKE_HOST(scope, int64_t, model->stats.size - ck_weight_cell(&model->stats, 0));
  return ck_scope_check(scope);
}

ck_matrix ck_centres_of(const ck_model *model) {
  return ck_doubles(model->centres, model->k, model->data->matrix.columns);
}

ck_status ck_pick_centres(const ck_model *model, const int32_t *picks, int32_t count, double *to) {
  ck_data centres = *model->data;
  centres.matrix = ck_centres_of(model);
  return ck_gather(&centres, picks, count, to);
}

int32_t ck_all_passes(const ck_model *model) {
  return (int32_t)ck_min(model->earlier_passes + model->passes, INT32_MAX);
}

ck_wide ck_model_weight(const ck_model *model, int32_t cluster) {
  return ck_exact_read(model->tail + (int64_t)cluster * model->stats.weight.limbs,
                       model->stats.weight);
}

// Every row's weight is in some cluster.
ck_wide ck_total_weight(const ck_model *model) {
  enum { MOST_LIMBS = 2098 / 32 + 1 };
  const ck_field field = model->stats.weight;
  int64_t limbs[MOST_LIMBS] = {0};
  for (int64_t c = 0; c < model->k; c++)
    for (int32_t i = 0; i < field.limbs; i++)
      limbs[i] += model->tail[c * field.limbs + i];
  return ck_exact_read(limbs, field);
}
