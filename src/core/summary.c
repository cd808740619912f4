// The sums that a fit reports. All are exact before their one rounding.
#include "model.h"

double ck_reported_sum(const ck_data *data, ck_wide sum) {
  return ck_scale(sum.head, sum.exponent - 2 * data->shift);
}

bool ck_cheaper(ck_wide a, ck_wide b) {
  return a.head == 0 || b.head == 0 ? a.head < b.head
                                    : ck_scale(a.head, a.exponent - b.exponent) < b.head;
}

// Sums data->distances as a matrix of one column, and brings the stats to the host.
static ck_status sum_distances(ck_scope *scope, const ck_data *data, const int32_t *labels,
                               int32_t k, ck_stats *host) {
  const ck_matrix column = ck_doubles(data->distances, data->matrix.rows, 1);
  const ck_moves moves = {column, data->weights, NULL, labels};
  ck_range range = ck_range_empty();
  ck_stats stats = {0};
  CK_TRY(ck_survey(data, column, &range));
  CK_TRY(ck_stats_open(scope, data, &range, 1, k, &stats));
  CK_SWEEP(data, ck_all_rows(data), 0,
           data->ops->accumulate(data->backend, moves, block.span, stats))
  ck_field *field = CK_TAKE_HOST(scope, ck_field, 1);
  *host = stats;
  host->fields = field;
  host->cells = CK_TAKE_HOST(scope, int64_t, stats.size);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_get(data, field, stats.fields, sizeof *field));
  return ck_get(data, host->cells, stats.cells, CK_BYTES(stats.cells, stats.size));
}

static ck_status tally(ck_scope *scope, const ck_data *data, const int32_t *labels, int32_t k,
                       ck_wide *sums, ck_wide *total) {
  ck_stats stats = {0};
  CK_TRY(sum_distances(scope, data, labels, k, &stats));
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
  const ck_data *data = model->data;
  CK_TRY(ck_measure(data, model->centres, model->labels, false));
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, tally(&scope, data, model->labels, model->k, sums, cost));
}

static ck_status total_squares(ck_scope *scope, const ck_model *model, double *totss) {
  const ck_data *data = model->data;
  const ck_stats *stats = &model->stats;
  double *mean = CK_TAKE(scope, double, stats->columns);
  ck_stats all = {0};
  CK_TRY(ck_stats_open(scope, data, data->ranges, stats->columns, 1, &all));
  CK_TRY(data->ops->merge(data->backend, stats->cells, model->k, stats->width, all.cells));
  CK_TRY(data->ops->merge(data->backend, stats->cells + ck_weight_cell(stats, 0), model->k,
                          stats->weight.limbs, all.cells + ck_weight_cell(&all, 0)));
  CK_TRY(data->ops->means(data->backend, all, mean));
  CK_TRY(ck_measure(data, mean, NULL, false));
  ck_wide total = {0};
  CK_TRY(tally(scope, data, NULL, 1, NULL, &total));
  *totss = ck_reported_sum(data, total);
  return CK_OK;
}

ck_status ck_total_squares(const ck_model *model, double *totss) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, total_squares(&scope, model, totss));
}

// Angles are taken on the host, whose arcsine is not the GPU's. Lengths stay scaled until the end,
// since one of them may overflow where their mean does not.
static ck_status average_distance(ck_scope *scope, const ck_data *data, double *average) {
  const int64_t rows = data->matrix.rows;
  const bool cosine = data->input->metric == CK_METRIC_COSINE;
  double *distances = CK_TAKE_HOST(scope, double, rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_get(data, distances, data->distances, CK_BYTES(distances, rows)));
  for (int64_t i = 0; i < rows; i++)
    distances[i] = cosine ? ck_unsquared(data, distances[i]) : sqrt(distances[i]);
  CK_TRY(ck_put(data, data->distances, distances, CK_BYTES(distances, rows)));
  ck_stats stats = {0};
  CK_TRY(sum_distances(scope, data, NULL, 1, &stats));
  *average = ck_scale(ck_mean(&stats, 0, 0, ck_cluster_weight(&stats, 0)), -data->shift);
  return CK_OK;
}

ck_status ck_average_distance(const ck_data *data, double *average) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, average_distance(&scope, data, average));
}
