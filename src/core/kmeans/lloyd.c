// Lloyd's iteration: labels the rows, moves the centres to the means, and decides when to stop.
#include "core/kmeans/lloyd.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/io/load.h"
#include "core/kmeans/empty_clusters.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/kmeans/size_limits.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/fit_rules.h"
#include "core/shard/task.h"

static int64_t host_weight_cells(const ck_model *model) {
  return model->sums.size - ck_weight_cell(&model->sums, 0);
}

static int64_t moved_rows(const ck_model *model) {
  return model->passes == 0
             ? model->data->matrix.rows
             : ck_min(model->host_weights[host_weight_cells(model) - 1], model->data->matrix.rows);
}

static bool has_empty_cluster(const ck_model *model) {
  for (int32_t c = 0; c < model->k; c++)
    if (ck_is_empty(model->host_weights, model->sums.weight, c))
      return true;
  return false;
}

// Has the shards label their rows and merge their sums.
static ck_status start_step(const ck_model *model, bool restart, const int32_t *relocated,
                            int32_t count) {
  const ck_dataset *data = model->data;
  const int32_t *given = NULL;
  if (model->size_limits != NULL)
    CK_TRY(ck_assign_within_limits(model->size_limits, model->centres, restart, &given));
  const ck_lloyd_step_task step = {
      .model = model->number,
      .centres = ck_root_centres(model->shards, model->centres, model->k),
      .restart = restart,
      .set_distances = model->keeps_distances,
      .moved_share = (double)moved_rows(model) / (double)data->matrix.rows,
      .relocated = relocated,
      .n_relocated = count,
      .given = given};
  return ck_lloyd_step(model->shards, step, model->sums);
}

static ck_status download_weights(const ck_model *model) {
  return ck_download(model->data, model->host_weights,
                     model->sums.cells + ck_weight_cell(&model->sums, 0),
                     CK_BYTES(model->host_weights, host_weight_cells(model)));
}

// Relocates empty clusters until there are none. A centre placed on a row keeps that row while no
// other centre moves, so k attempts are enough unless the rows change. The rows that relocation
// moves are counted as moved by this pass.
static ck_status fill_empty_clusters(ck_model *model) {
  const int32_t cells = model->sums.weight.limbs + 1;
  int64_t *moved = model->host_weights + host_weight_cells(model) - cells;
  for (int32_t attempt = 0; !model->may_be_empty && has_empty_cluster(model); attempt++) {
    if (attempt > model->k)
      return ck_fail_rows_changed(model->data->backend->error);
    int64_t before[CK_WEIGHT_LIMBS + 1];
    memcpy(before, moved, (size_t)CK_BYTES(moved, cells));
    int32_t listed = 0;
    CK_TRY(ck_relocate_empty_clusters(model, attempt, &listed));
    CK_TRY(start_step(model, false, model->relocated, listed));
    CK_TRY(download_weights(model));
    for (int32_t i = 0; i < cells; i++)
      moved[i] += before[i];
  }
  return CK_OK;
}

static ck_status end_pass(ck_model *model, ck_stage stage, double started) {
  double *seconds = model->passes > 0 ? &model->profile->later_passes : &model->profile->first_pass;
  CK_TRY(fill_empty_clusters(model));
  CK_TRY(ck_report_pass(model, stage, moved_rows(model)));
  *seconds += ck_seconds() - started;
  model->profile->passes++;
  return CK_OK;
}

ck_status ck_run_pass(ck_model *model, ck_stage stage, double started) {
  CK_TRY(start_step(model, model->passes == 0, NULL, 0));
  CK_TRY(download_weights(model));
  return end_pass(model, stage, started);
}

bool ck_moved_nothing(const ck_model *model) {
  return ck_model_weight(model, model->k).head == 0;
}

double ck_moved_share(const ck_model *model) {
  return ck_share_moved(ck_model_weight(model, model->k), ck_total_weight(model));
}

// Without weights, a pass that moves more rows than this is certain to miss the tolerance.
static int64_t tolerated_rows(const ck_model *model) {
  return (int64_t)(model->tolerance * (double)model->data->matrix.rows) + 1;
}

// What the passes so far suggest of the next.
typedef struct {
  double seconds;
  double moved_rows;
} forecast;

// Whether to start the next pass before the running one has ended. A GPU would otherwise idle for a
// tenth of a short pass. The next pass is wasted if the fit ends first, so the running one should
// be well above the tolerance. Unit centres would change if they were normalised again.
static bool looks_ahead(const ck_model *model, forecast running) {
  const double short_pass = 1e-3;
  const ck_dataset *data = model->data;
  return data->ops->kmeans.guarded_means != NULL && model->shards->shares_root && !data->weighted &&
         model->size_limits == NULL && data->metric == CK_METRIC_L2 &&
         host_weight_cells(model) <= CK_MAX_SNAPSHOT_CELLS && model->passes < model->max_updates &&
         running.seconds < short_pass &&
         running.moved_rows > 1.25 * (double)tolerated_rows(model) + 32 &&
         !has_empty_cluster(model);
}

// Starts the next pass, and then copies the weights of the running one to the host. If that one
// turns out to leave a cluster empty or to come near the tolerance, the centres stay where they
// are. The next pass then changes nothing, and does not count.
static ck_status look_ahead(const ck_model *model, bool *has_started) {
  const ck_dataset *data = model->data;
  const ck_kmeans_ops *ops = &data->ops->kmeans;
  CK_TRY(ops->guarded_means(data->backend, model->sums, tolerated_rows(model), model->centres));
  CK_TRY(start_step(model, false, NULL, 0));
  CK_TRY(ops->read_snapshot(data->backend, model->host_weights, host_weight_cells(model),
                            has_started));
  return *has_started ? CK_OK : data->ops->synchronize(data->backend);
}

ck_status ck_lloyd(ck_model *model) {
  model->passes = 0;
  bool has_started = false;
  forecast running = {0};
  for (int32_t updates = 0;; updates++) {
    const double started = ck_seconds();
    if (!has_started && updates > 0)
      CK_TRY(ck_move_centres(model));
    if (!has_started)
      CK_TRY(start_step(model, updates == 0, NULL, 0));
    has_started = false;
    const double moved_before = (double)moved_rows(model);
    CK_TRY(looks_ahead(model, running) ? look_ahead(model, &has_started) : download_weights(model));
    CK_TRY(end_pass(model, CK_STAGE_FITTING, started));
    const double moved = (double)moved_rows(model);
    if (updates > 0)
      running = (forecast){ck_seconds() - started, moved * moved / moved_before};
    model->moved_share = ck_moved_share(model);
    model->ending = ck_lloyd_ending(model->moved_share, model->tolerance);
    if (model->ending != CK_ENDED_AT_MAX_UPDATES || updates == model->max_updates)
      return CK_OK;
  }
}
