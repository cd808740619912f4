// The sums of squares and the sizes that a fit reports. Each sum is exact until its one rounding.
#include "core/kmeans/inertia.h"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

double ck_reported_sum(const ck_dataset *data, ck_double_double sum) {
  return ck_scale(sum.head, sum.exponent - 2 * data->shift);
}

// Sums the rows' distances by cluster, as a matrix of one column. The sums are on the host, and
// last until the next task.
static ck_status sum_distances(ck_scope *scope, ck_shard_set *shards, int32_t model, int32_t k,
                               bool unweighted, ck_cluster_sums *sums) {
  const ck_dataset data = unweighted ? ck_unweighted(&shards->root) : shards->root;
  CK_TRY(ck_broadcast_task(shards,
                           (ck_task){.kind = CK_TASK_DISTANCE_RANGE, .distance_range = {NULL}}));
  ck_range range = ck_range_empty();
  for (int32_t i = 0; i < shards->count; i++)
    range = ck_range_join(range, *shards->tasks[i].distance_range.range);
  ck_limb_layout *layout = CK_ALLOC_HOST(scope, ck_limb_layout, 1);
  CK_TRY(ck_scope_check(scope));
  *sums = ck_lay_out_sums(&data, &range, 1, k, layout);
  const ck_task task = {.kind = CK_TASK_SUM_DISTANCES,
                        .sum_distances = {.model = model,
                                          .k = k,
                                          .range = range,
                                          .unweighted = unweighted,
                                          .sums.size = sums->size}};
  CK_TRY(ck_broadcast_task(shards, task));
  sums->cells = ck_reduce_replies(shards);
  return CK_OK;
}

static ck_status sum_by_cluster(ck_scope *scope, ck_shard_set *shards, int32_t model, int32_t k,
                                ck_double_double *by_cluster, ck_double_double *total) {
  ck_cluster_sums sums = {0};
  CK_TRY(sum_distances(scope, shards, model, k, false, &sums));
  for (int32_t c = 0; c < k; c++) {
    const int64_t *record = sums.cells + c * sums.width;
    if (by_cluster != NULL)
      by_cluster[c] = ck_exact_read(record, sums.layouts[0]);
    for (int64_t i = 0; c > 0 && i < sums.width; i++)
      sums.cells[i] += record[i];
  }
  *total = ck_exact_read(sums.cells, sums.layouts[0]);
  return CK_OK;
}

ck_status ck_inertia(const ck_model *model, ck_double_double *sums, ck_double_double *cost) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope,
                        sum_by_cluster(&scope, model->shards, model->number, model->k, sums, cost));
}

static ck_status grand_mean(ck_scope *scope, const ck_model *model, double *mean) {
  const ck_dataset *data = model->data;
  const ck_cluster_sums *sums = &model->sums;
  ck_cluster_sums all = {0};
  CK_TRY(ck_sums_open(scope, data, data->ranges, sums->columns, 1, &all));
  CK_TRY(data->ops->kmeans.merge(data->backend, sums->cells, model->k, sums->width, all.cells));
  CK_TRY(data->ops->kmeans.merge(data->backend, sums->cells + ck_weight_cell(sums, 0), model->k,
                                 sums->weight.limbs, all.cells + ck_weight_cell(&all, 0)));
  return data->ops->kmeans.means(data->backend, all, mean);
}

static ck_status total_squares(ck_scope *scope, const ck_model *model, double *totss) {
  ck_shard_set *shards = model->shards;
  double *mean = CK_ALLOC(scope, double, model->sums.columns);
  CK_TRY(grand_mean(scope, model, mean));
  CK_TRY(ck_set_distances(shards, CK_NO_MODEL, mean, 1));
  ck_double_double total = {0};
  CK_TRY(sum_by_cluster(scope, shards, CK_NO_MODEL, 1, NULL, &total));
  *totss = ck_reported_sum(model->data, total);
  return CK_OK;
}

ck_status ck_total_squares(const ck_model *model, double *totss) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, total_squares(&scope, model, totss));
}

// A cluster's squares about any point are those about its mean, plus its weight times the squared
// distance between the two.
static ck_status total_from_sums(ck_scope *scope, const ck_model *model, ck_double_double cost,
                                 double *totss) {
  const ck_dataset *data = model->data;
  const int32_t columns = data->matrix.columns;
  const int64_t cells = (int64_t)model->k * columns;
  double *in_root = CK_ALLOC(scope, double, cells + columns);
  double *means = CK_ALLOC_HOST(scope, double, cells + columns);
  double *centres = CK_ALLOC_HOST(scope, double, cells);
  CK_TRY(grand_mean(scope, model, in_root + cells));
  CK_TRY(data->ops->memory.fill(data->backend, in_root, 0, CK_BYTES(in_root, cells)));
  CK_TRY(data->ops->kmeans.means(data->backend, model->sums, in_root));
  CK_TRY(ck_download(data, means, in_root, CK_BYTES(means, cells + columns)));
  CK_TRY(ck_download(data, centres, model->centres, CK_BYTES(centres, cells)));
  const ck_double_double weight = ck_total_weight(model);
  double average = ck_quotient(cost, weight);
  for (int32_t c = 0; c < model->k; c++) {
    double excess = 0;
    for (int64_t j = 0, at = (int64_t)c * columns; j < columns; j++, at++) {
      const double from_all = means[at] - means[cells + j];
      const double from_centre = means[at] - centres[at];
      excess += from_all * from_all - from_centre * from_centre;
    }
    average += ck_quotient(ck_model_weight(model, c), weight) * excess;
  }
  int exponent = 0;
  const double fraction = frexp(weight.head, &exponent);
  *totss =
      ck_reported_sum(data, (ck_double_double){average * fraction, 0, weight.exponent + exponent});
  return CK_OK;
}

ck_status ck_total_from_sums(const ck_model *model, ck_double_double cost, double *totss) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, total_from_sums(&scope, model, cost, totss));
}

// Without weights, a cluster's weight is a single limb that counts its rows.
static ck_status count_sizes(ck_scope *scope, const ck_model *model, int32_t *sizes) {
  ck_cluster_sums plain = {0};
  if (model->data->weighted)
    CK_TRY(sum_distances(scope, model->shards, model->number, model->k, true, &plain));
  const int64_t *counts =
      plain.cells == NULL ? model->host_weights : plain.cells + ck_weight_cell(&plain, 0);
  for (int32_t c = 0; c < model->k; c++)
    sizes[c] = (int32_t)counts[c];
  return CK_OK;
}

ck_status ck_count_sizes(const ck_model *model, int32_t *sizes) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, count_sizes(&scope, model, sizes));
}

static ck_status average_distance(ck_scope *scope, ck_shard_set *shards, double *average) {
  ck_cluster_sums sums = {0};
  CK_TRY(ck_broadcast_task(shards, (ck_task){.kind = CK_TASK_SQRT_DISTANCES}));
  CK_TRY(sum_distances(scope, shards, CK_NO_MODEL, 1, false, &sums));
  *average = ck_scale(ck_mean(&sums, 0, 0, ck_cluster_weight(&sums, 0)), -shards->root.shift);
  return CK_OK;
}

ck_status ck_average_distance(ck_shard_set *shards, double *average) {
  ck_scope scope = ck_scope_open(shards->root.backend);
  return ck_scope_close(&scope, average_distance(&scope, shards, average));
}
