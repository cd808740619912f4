// Lloyd's iteration: label the rows, move the centres to the means, and know when to stop.
#include "model.h"

static int64_t tail_cells(const ck_model *model) {
  return model->stats.size - ck_weight_cell(&model->stats, 0);
}

static int64_t moved_rows(const ck_model *model) {
  return model->passes == 0 ? model->data->matrix.rows
                            : ck_min(model->tail[tail_cells(model) - 1], model->data->matrix.rows);
}

// Weights are positive, and a row takes out of each limb what it put in.
static bool has_empty_cluster(const ck_model *model) {
  const int64_t limbs = model->stats.weight.limbs;
  for (int64_t c = 0; c < model->k; c++) {
    int64_t any = 0;
    for (int64_t i = 0; i < limbs; i++)
      any |= model->tail[c * limbs + i];
    if (any == 0)
      return true;
  }
  return false;
}

// Labels the rows and brings the sums up to date from those that moved.
static ck_status partial(const ck_model *model, ck_pruner *pruner) {
  const ck_data *data = model->data;
  const ck_moves moves = {data->matrix, data->weights, model->labels, data->nearest};
  const double moved = (double)moved_rows(model) / (double)data->matrix.rows;
  CK_TRY(ck_pruner_label(pruner, model->centres, model->k, moved));
  CK_SWEEP(data, ck_all_rows(data), 0,
           data->ops->accumulate(data->backend, moves, block.span, model->stats))
  return ck_get(data, model->tail, model->stats.cells + ck_weight_cell(&model->stats, 0),
                CK_BYTES(model->tail, tail_cells(model)));
}

static ck_status finish(const ck_model *model) {
  const ck_data *data = model->data;
  CK_TRY(data->ops->means(data->backend, model->stats, model->centres));
  if (data->input->metric != CK_METRIC_COSINE)
    return CK_OK;
  return data->ops->normalise(data->backend, ck_centres_of(model), (ck_span){0, model->k, NULL},
                              NULL);
}

// Reseeding ends: a centre placed on a row keeps that row, and no other centre moves meanwhile.
static ck_status pass(ck_model *model, ck_pruner *pruner) {
  const ck_data *data = model->data;
  const int64_t moved = ck_weight_cell(&model->stats, model->k);
  CK_TRY(data->ops->fill(data->backend, model->stats.cells + moved, 0,
                         CK_BYTES(model->stats.cells, model->stats.size - moved)));
  CK_TRY(partial(model, pruner));
  while (!model->may_be_empty && has_empty_cluster(model)) {
    CK_TRY(ck_reseed(model));
    CK_TRY(partial(model, pruner));
  }
  model->passes += model->passes < INT32_MAX;
  const ck_hooks *hooks = &data->input->hooks;
  const int64_t rows = moved_rows(model);
  if (hooks->pass != NULL && hooks->pass(hooks->context, ck_all_passes(model), rows) != 0)
    return ck_fail(data->backend->error, CK_INTERRUPTED, "Interrupted.");
  return CK_OK;
}

static bool settled(const ck_model *model) {
  const ck_wide moved = ck_model_weight(model, model->k);
  const double tolerance = model->tolerance;
  return moved.head == 0 || tolerance >= 1 ||
         (tolerance > 0 && ck_quotient(moved, ck_total_weight(model)) <= tolerance);
}

static ck_status iterate(ck_model *model, ck_pruner *pruner) {
  const ck_data *data = model->data;
  CK_TRY(data->ops->fill(data->backend, model->labels, -1,
                         CK_BYTES(model->labels, data->matrix.rows)));
  CK_TRY(data->ops->fill(data->backend, model->stats.cells, 0,
                         CK_BYTES(model->stats.cells, model->stats.size)));
  model->passes = 0;
  for (int32_t updates = 0;; updates++) {
    const double started = ck_seconds();
    if (updates > 0)
      CK_TRY(finish(model));
    CK_TRY(pass(model, pruner));
    *(updates > 0 ? &model->profile->later_passes : &model->profile->first_pass) +=
        ck_seconds() - started;
    model->profile->passes++;
    model->converged = settled(model);
    if (model->converged || updates == model->max_updates)
      return CK_OK;
  }
}

ck_status ck_lloyd(ck_model *model) {
  ck_pruner pruner = ck_pruner_open(model->data, model->options, model->profile);
  return ck_scope_close(&pruner.memory, iterate(model, &pruner));
}
