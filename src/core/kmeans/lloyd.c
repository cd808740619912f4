// Lloyd's iteration: labels the rows, moves the centres to the means, and decides when to stop.
#include "core/kmeans/lloyd.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/io/load.h"
#include "core/kmeans/empty_clusters.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/shard/task.h"

static int64_t host_weight_cells(const ck_model *model) {
  return model->sums.size - ck_weight_cell(&model->sums, 0);
}

static int64_t moved_rows(const ck_model *model) {
  return model->passes == 0
             ? model->data->matrix.rows
             : ck_min(model->host_weights[host_weight_cells(model) - 1], model->data->matrix.rows);
}

// A row that leaves a cluster subtracts from each limb exactly what it added, so all limbs of an
// empty cluster's weight are zero.
static bool has_empty_cluster(const ck_model *model) {
  const int64_t limbs = model->sums.weight.limbs;
  for (int64_t c = 0; c < model->k; c++) {
    int64_t any = 0;
    for (int64_t i = 0; i < limbs; i++)
      any |= model->host_weights[c * limbs + i];
    if (any == 0)
      return true;
  }
  return false;
}

// Has the shards label their rows, merges their sums, and copies the clusters' weights to the host.
static ck_status step(const ck_model *model, bool restart, const int32_t *relocated,
                      int32_t count) {
  const ck_dataset *data = model->data;
  const ck_lloyd_step_task step = {
      .model = model->number,
      .centres = ck_root_centres(model->shards, model->centres, model->k),
      .restart = restart,
      .set_distances = model->keeps_distances,
      .moved_share = (double)moved_rows(model) / (double)data->matrix.rows,
      .relocated = relocated,
      .n_relocated = count};
  CK_TRY(ck_lloyd_step(model->shards, step, model->sums));
  return ck_download(data, model->host_weights, model->sums.cells + ck_weight_cell(&model->sums, 0),
                     CK_BYTES(model->host_weights, host_weight_cells(model)));
}

// Labels the rows, and relocates empty clusters until there are none. A centre placed on a row
// keeps that row while no other centre moves, so k attempts are enough unless the rows change. The
// rows that relocation moves are counted as moved by this pass.
static ck_status label_rows(ck_model *model) {
  const int32_t cells = model->sums.weight.limbs + 1;
  int64_t *moved = model->host_weights + host_weight_cells(model) - cells;
  CK_TRY(step(model, model->passes == 0, NULL, 0));
  for (int32_t attempt = 0; !model->may_be_empty && has_empty_cluster(model); attempt++) {
    if (attempt > model->k)
      return ck_fail_rows_changed(model->data->backend->error);
    int64_t before[CK_WEIGHT_LIMBS + 1];
    memcpy(before, moved, (size_t)CK_BYTES(moved, cells));
    int32_t listed = 0;
    CK_TRY(ck_relocate_empty_clusters(model, attempt, &listed));
    CK_TRY(step(model, false, model->relocated, listed));
    for (int32_t i = 0; i < cells; i++)
      moved[i] += before[i];
  }
  return CK_OK;
}

ck_status ck_run_pass(ck_model *model, ck_stage stage, double started) {
  double *seconds = model->passes > 0 ? &model->profile->later_passes : &model->profile->first_pass;
  CK_TRY(label_rows(model));
  CK_TRY(ck_report_pass(model, stage, moved_rows(model)));
  *seconds += ck_seconds() - started;
  model->profile->passes++;
  return CK_OK;
}

bool ck_moved_nothing(const ck_model *model) {
  return ck_model_weight(model, model->k).head == 0;
}

// A share too small for a double still counts as more than none.
double ck_moved_share(const ck_model *model) {
  if (ck_moved_nothing(model))
    return 0;
  return fmax(ck_quotient(ck_model_weight(model, model->k), ck_total_weight(model)), 0x1p-1074);
}

ck_status ck_lloyd(ck_model *model) {
  model->passes = 0;
  for (int32_t updates = 0;; updates++) {
    const double started = ck_seconds();
    if (updates > 0)
      CK_TRY(ck_move_centres(model));
    CK_TRY(ck_run_pass(model, CK_STAGE_FITTING, started));
    model->moved_share = ck_moved_share(model);
    model->ending = model->tolerance >= 1                    ? CK_ENDED_AT_START
                    : model->moved_share == 0                ? CK_ENDED_AT_FIXED_POINT
                    : model->moved_share <= model->tolerance ? CK_ENDED_AT_TOLERANCE
                                                             : CK_ENDED_AT_MAX_UPDATES;
    if (model->ending != CK_ENDED_AT_MAX_UPDATES || updates == model->max_updates)
      return CK_OK;
  }
}
