// The sums that a fit reports. All are exact before their one rounding.
#include "core/kmeans/model.h"

double ck_reported_sum(const ck_data *data, ck_wide sum) {
  return ck_scale(sum.head, sum.exponent - 2 * data->shift);
}

bool ck_cheaper(ck_wide a, ck_wide b) {
  return a.head == 0 || b.head == 0 ? a.head < b.head
                                    : ck_scale(a.head, a.exponent - b.exponent) < b.head;
}

// Sums the distances as a matrix of one column. The stats are on the host until the next question.
static ck_status sum_distances(ck_scope *scope, ck_team *team, int32_t model, int32_t k,
                               uint32_t flags, ck_stats *stats) {
  const ck_data data = flags & CK_UNWEIGHTED ? ck_unweighted(&team->home) : team->home;
  ck_task task = ck_task_of(team, CK_TASK_RANGE, model, NULL, k);
  task.order.out_bytes = sizeof(ck_range);
  CK_TRY(ck_ask_all(team, task));
  task.order.range = ck_range_empty();
  for (int32_t i = 0; i < team->count; i++)
    task.order.range = ck_range_join(task.order.range, *(const ck_range *)team->tasks[i].out);
  ck_field *field = CK_TAKE_HOST(scope, ck_field, 1);
  CK_TRY(ck_scope_check(scope));
  *stats = ck_lay_out_stats(&data, &task.order.range, 1, k, field);
  task.order.kind = CK_TASK_TALLY;
  task.order.flags = flags;
  task.order.out_bytes = CK_BYTES(stats->cells, stats->size);
  CK_TRY(ck_ask_all(team, task));
  stats->cells = ck_add_replies(team);
  return CK_OK;
}

static ck_status tally(ck_scope *scope, ck_team *team, int32_t model, int32_t k, ck_wide *sums,
                       ck_wide *total) {
  ck_stats stats = {0};
  CK_TRY(sum_distances(scope, team, model, k, 0, &stats));
  for (int32_t c = 0; c < k; c++) {
    const int64_t *record = stats.cells + c * stats.width;
    if (sums != NULL)
      sums[c] = ck_exact_read(record, stats.fields[0]);
    for (int64_t i = 0; c > 0 && i < stats.width; i++)
      stats.cells[i] += record[i];
  }
  *total = ck_exact_read(stats.cells, stats.fields[0]);
  return CK_OK;
}

ck_status ck_score(const ck_model *model, ck_wide *sums, ck_wide *cost) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, tally(&scope, model->team, model->number, model->k, sums, cost));
}

static ck_status grand_mean(ck_scope *scope, const ck_model *model, double *mean) {
  const ck_data *data = model->data;
  const ck_stats *stats = &model->stats;
  ck_stats all = {0};
  CK_TRY(ck_stats_open(scope, data, data->ranges, stats->columns, 1, &all));
  CK_TRY(data->ops->merge(data->backend, stats->cells, model->k, stats->width, all.cells));
  CK_TRY(data->ops->merge(data->backend, stats->cells + ck_weight_cell(stats, 0), model->k,
                          stats->weight.limbs, all.cells + ck_weight_cell(&all, 0)));
  return data->ops->means(data->backend, all, mean);
}

static ck_status total_squares(ck_scope *scope, const ck_model *model, double *totss) {
  ck_team *team = model->team;
  double *mean = CK_TAKE(scope, double, model->stats.columns);
  CK_TRY(grand_mean(scope, model, mean));
  CK_TRY(ck_ask_all(team, ck_task_of(team, CK_TASK_MEASURE, CK_NO_MODEL, mean, 1)));
  ck_wide total = {0};
  CK_TRY(tally(scope, team, CK_NO_MODEL, 1, NULL, &total));
  *totss = ck_reported_sum(model->data, total);
  return CK_OK;
}

ck_status ck_total_squares(const ck_model *model, double *totss) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, total_squares(&scope, model, totss));
}

// A cluster's squares about any point are those about its mean, plus its weight times the squared
// distance between the two.
static ck_status total_from_sums(ck_scope *scope, const ck_model *model, ck_wide cost,
                                 double *totss) {
  const ck_data *data = model->data;
  const int32_t columns = data->matrix.columns;
  const int64_t cells = (int64_t)model->k * columns;
  double *at_home = CK_TAKE(scope, double, cells + columns);
  double *means = CK_TAKE_HOST(scope, double, cells + columns);
  double *centres = CK_TAKE_HOST(scope, double, cells);
  CK_TRY(grand_mean(scope, model, at_home + cells));
  CK_TRY(data->ops->fill(data->backend, at_home, 0, CK_BYTES(at_home, cells)));
  CK_TRY(data->ops->means(data->backend, model->stats, at_home));
  CK_TRY(ck_get(data, means, at_home, CK_BYTES(means, cells + columns)));
  CK_TRY(ck_get(data, centres, model->centres, CK_BYTES(centres, cells)));
  const ck_wide weight = ck_total_weight(model);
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
  *totss = ck_reported_sum(data, (ck_wide){average * fraction, 0, weight.exponent + exponent});
  return CK_OK;
}

ck_status ck_total_from_sums(const ck_model *model, ck_wide cost, double *totss) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, total_from_sums(&scope, model, cost, totss));
}

// A plain weight is one limb that counts rows.
static ck_status count_sizes(ck_scope *scope, const ck_model *model, int32_t *sizes) {
  ck_stats plain = {0};
  if (model->data->weighted)
    CK_TRY(sum_distances(scope, model->team, model->number, model->k, CK_UNWEIGHTED, &plain));
  const int64_t *counts =
      plain.cells == NULL ? model->tail : plain.cells + ck_weight_cell(&plain, 0);
  for (int32_t c = 0; c < model->k; c++)
    sizes[c] = (int32_t)counts[c];
  return CK_OK;
}

ck_status ck_count_sizes(const ck_model *model, int32_t *sizes) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, count_sizes(&scope, model, sizes));
}

static ck_status average_distance(ck_scope *scope, ck_team *team, double *average) {
  ck_stats stats = {0};
  CK_TRY(ck_ask_all(team, ck_task_of(team, CK_TASK_UNSQUARE, CK_NO_MODEL, NULL, 0)));
  CK_TRY(sum_distances(scope, team, CK_NO_MODEL, 1, 0, &stats));
  *average = ck_scale(ck_mean(&stats, 0, 0, ck_cluster_weight(&stats, 0)), -team->home.shift);
  return CK_OK;
}

ck_status ck_average_distance(ck_team *team, double *average) {
  ck_scope scope = ck_scope_open(team->home.backend);
  return ck_scope_close(&scope, average_distance(&scope, team, average));
}
