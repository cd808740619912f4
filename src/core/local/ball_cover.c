// Exact nearest neighbours. The samples are sorted by cluster, and a back end skips the clusters
// that the triangle inequality rules out. Radii are measured, so any clusters give the same result.
#include "core/shard/knn.h"

#include "core/local/yinyang_policy.h"
#include "core/math/normalise.h"

// Fewer samples than this are one cluster. Otherwise a cluster has about sqrt(n) / 2 samples, which
// balances the tests of clusters against the samples read in those that pass.
enum { FEWEST_CLUSTERED = 2048, SMALLEST_CLUSTER = 128, CENTRES_IN_ORDER = 4 };

static int32_t own_clusters(int64_t samples) {
  const int64_t size = ck_max(SMALLEST_CLUSTER, (int64_t)sqrt((double)samples) / 2);
  return samples < FEWEST_CLUSTERED ? 1 : (int32_t)(samples / size);
}

// Moves each centre to the mean of the samples that data->nearest gives it, if there are any.
static ck_status move_to_means(ck_scope *scope, const ck_data *samples, ck_matrix centres) {
  const ck_moves moves = {samples->matrix, NULL, NULL, samples->nearest};
  ck_stats stats = {0};
  CK_TRY(ck_stats_open(scope, samples, samples->ranges, centres.columns, (int32_t)centres.rows,
                       &stats));
  CK_TRY(ck_accumulate(samples, moves, stats));
  return samples->ops->means(samples->backend, stats, centres.values);
}

// One step of Lloyd's iteration makes clusters round enough.
static ck_status find_centres(ck_scope *scope, const ck_data *samples, ck_matrix centres) {
  const int32_t k = (int32_t)centres.rows;
  int32_t *rows = CK_TAKE_HOST(scope, int32_t, k);
  CK_TRY(ck_scope_check(scope));
  ck_sample_rows(samples->matrix.rows, k, 0, rows);
  CK_TRY(ck_gather(samples, rows, k, centres.values));
  if (k == 1)
    return CK_OK;
  CK_TRY(ck_assign(samples, ck_all_rows(samples), centres.values, k, samples->nearest));
  return move_to_means(scope, samples, centres);
}

static ck_status centres_of_labels(ck_scope *scope, const ck_data *samples, const int32_t *given,
                                   ck_matrix centres) {
  int32_t *labels = CK_TAKE_HOST(scope, int32_t, samples->matrix.rows);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; i < samples->matrix.rows; i++)
    labels[i] = given[i] - 1;
  CK_TRY(ck_put(samples, samples->nearest, labels, CK_BYTES(labels, samples->matrix.rows)));
  CK_TRY(samples->ops->fill(samples->backend, centres.values, 0,
                            CK_BYTES(centres.values, centres.rows * centres.columns)));
  return move_to_means(scope, samples, centres);
}

// Centroids have no say in the scaling, which could change a result. Those that it would take out
// of range are of no use.
static bool centroids_fit(const ck_data *data, const ck_neighbours *request) {
  const int64_t cells = (int64_t)request->clusters * data->matrix.columns;
  for (int64_t i = 0; i < cells; i++)
    if (ck_range_of(request->centroids[i]).high + data->shift > CK_SAFE_HIGH)
      return false;
  return true;
}

// Fills `ordered` with centres, neighbours side by side. Given assignments only yield centres:
// every row then goes to its nearest, so stale ones do little harm.
static ck_status choose_centres(ck_scope *scope, const ck_data *samples,
                                const ck_neighbours *request, ck_matrix ordered) {
  const int32_t k = (int32_t)ordered.rows;
  const ck_span all = {0, k, NULL};
  const ck_matrix centres =
      ck_doubles(CK_TAKE(scope, double, (ordered.rows * ordered.columns)), k, ordered.columns);
  int32_t *order = CK_TAKE(scope, int32_t, 2 * (int64_t)k);
  CK_TRY(ck_scope_check(scope));
  if (k != request->clusters) {
    CK_TRY(find_centres(scope, samples, centres));
  } else if (request->centroids != NULL) {
    CK_TRY(ck_put_centres(samples, request->centroids, k, false, centres.values));
    if (samples->metric == CK_METRIC_COSINE)
      CK_TRY(samples->ops->normalise(samples->backend, centres, all, NULL));
  } else {
    CK_TRY(centres_of_labels(scope, samples, request->assignments, centres));
  }
  CK_TRY(ck_group_centres(samples, centres, CENTRES_IN_ORDER, order));
  return samples->ops->gather(samples->backend, centres, (ck_span){0, k, order}, ordered.values);
}

// A counting sort of a span's rows by cluster. `starts` may be NULL.
static ck_status sort_rows(ck_scope *scope, const ck_data *data, ck_span span, int32_t clusters,
                           int32_t *sorted, int32_t *starts) {
  int32_t *labels = CK_TAKE_HOST(scope, int32_t, span.count);
  int32_t *rows = CK_TAKE_HOST(scope, int32_t, span.count);
  int32_t *ends = ck_arena_zeros(&scope->host, (int64_t)clusters + 2, sizeof *ends);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_get(data, labels, data->nearest + span.first, CK_BYTES(labels, span.count)));
  for (int64_t i = 0; i < span.count; i++)
    ends[labels[i] + 2]++;
  for (int32_t c = 0; c < clusters; c++)
    ends[c + 2] += ends[c + 1];
  for (int64_t i = 0; i < span.count; i++)
    rows[ends[labels[i] + 1]++] = (int32_t)(span.first + i);
  if (starts != NULL)
    CK_TRY(ck_put(data, starts, ends, CK_BYTES(ends, clusters + 1)));
  return ck_put(data, sorted, rows, CK_BYTES(rows, span.count));
}

// Fills the quest's clusters. `sorted` receives the samples by cluster, and then any queries.
static ck_status cluster(ck_scope *scope, const ck_data *data, const ck_neighbours *request,
                         ck_quest *quest, int32_t *sorted) {
  ck_data samples = *data;
  samples.matrix.rows = request->samples;
  const bool given = request->clusters > 0 && request->clusters <= request->samples &&
                     (request->centroids == NULL || centroids_fit(data, request));
  const int32_t k = given ? request->clusters : own_clusters(request->samples);
  ck_neighbours hints = *request;
  hints.clusters = given ? k : 0;
  const int32_t columns = data->matrix.columns;
  const int64_t cells = (int64_t)k * columns;
  const ck_matrix centres = ck_doubles(CK_TAKE(scope, double, cells), k, columns);
  const ck_outliers outliers = {request->samples,          data->nearest, data->distances, NULL, k,
                                CK_TAKE(scope, ck_pair, k)};
  int32_t *starts = CK_TAKE(scope, int32_t, (int64_t)k + 1);
  CK_TRY(ck_scope_check(scope));
  quest->clusters = k;
  quest->centres = centres.values;
  quest->starts = starts;
  quest->farthest = outliers.farthest;

  ck_scope step = ck_scope_open(data->backend);
  CK_TRY(ck_scope_close(&step, choose_centres(&step, &samples, &hints, centres)));
  CK_TRY(ck_assign(data, ck_all_rows(data), centres.values, k, data->nearest));
  CK_TRY(ck_measure(data, centres.values, data->nearest, false));
  CK_TRY(data->ops->farthest(data->backend, outliers));
  CK_TRY(ck_scope_close(&step, sort_rows(&step, data, ck_all_rows(&samples), k, sorted, starts)));
  const ck_span queries = {quest->first_query, quest->queries, NULL};
  return queries.first == 0 ? CK_OK
                            : ck_scope_close(&step, sort_rows(&step, data, queries, k,
                                                              sorted + queries.first, NULL));
}

ck_status ck_run_quest(ck_scope *scope, const ck_data *data, const ck_neighbours *request,
                       ck_quest *quest, ck_search_profile *profile) {
  const int64_t rows = data->matrix.rows;
  const int64_t first_query = rows > request->samples ? request->samples : 0;
  double mark = ck_seconds();
  quest->k = request->k;
  quest->first_query = first_query;
  quest->queries = rows - first_query;
  quest->labels = data->nearest;
  quest->offsets = data->distances;
  quest->shift = -data->shift;
  const int64_t cells = quest->queries * quest->k;
  quest->index = CK_TAKE(scope, int32_t, cells);
  if (quest->squared || request->distances != NULL || request->distances_out != NULL)
    quest->distances = CK_TAKE(scope, double, cells);
  quest->examined = CK_TAKE(scope, int64_t, 1);
  int32_t *sorted = CK_TAKE(scope, int32_t, rows);
  CK_TRY(cluster(scope, data, request, quest, sorted));
  CK_TRY(ck_end_phase(data, &mark, &profile->clustering));

  int64_t examined = 0;
  CK_TRY(data->ops->fill(data->backend, quest->examined, 0, sizeof examined));
  ck_matrix samples = data->matrix;
  samples.rows = request->samples;
  CK_TRY(data->ops->aim(data->backend, samples, sorted));
  for (ck_span span = {0, 0, sorted + first_query}; span.first < quest->queries;
       span.first += span.count) {
    span.count =
        ck_min(data->ops->block_queries(data->backend, quest->k), quest->queries - span.first);
    CK_TRY(ck_poll(data));
    CK_TRY(data->ops->neighbours(data->backend, span, *quest));
  }
  CK_TRY(ck_get(data, &examined, quest->examined, sizeof examined));
  profile->examined += fmin((double)quest->queries, (double)examined / (double)request->samples) /
                       (double)quest->queries;
  return ck_end_phase(data, &mark, &profile->search);
}
