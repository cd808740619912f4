// Builds a ball cover, and searches it. The samples are sorted by cluster, and the back end skips
// the clusters that the triangle inequality rules out for a query. The clusters' radii are
// measured, so any clustering gives the same neighbours.
#include "core/local/ball_cover.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/local/group_centres.h"
#include "core/local/sums_layout.h"
#include "core/math/cluster_sums.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"

// Fewer samples than FEWEST_CLUSTERED form one cluster. Otherwise a cluster has about sqrt(n) / 2
// samples, which balances the time to test clusters against the time to read those that pass.
enum { FEWEST_CLUSTERED = 2048, SMALLEST_CLUSTER = 128, CENTRES_IN_ORDER = 4 };

static int32_t default_clusters(int64_t samples) {
  const int64_t size = ck_max(SMALLEST_CLUSTER, (int64_t)sqrt((double)samples) / 2);
  return samples < FEWEST_CLUSTERED ? 1 : (int32_t)(samples / size);
}

// Moves each centre to the mean of the samples that data->nearest gives it, if there are any.
static ck_status move_to_means(ck_scope *scope, const ck_dataset *samples, ck_matrix centres) {
  const ck_update_args update = {samples->matrix, NULL, NULL, samples->nearest};
  ck_cluster_sums sums = {0};
  CK_TRY(
      ck_sums_open(scope, samples, samples->ranges, centres.columns, (int32_t)centres.rows, &sums));
  CK_TRY(ck_accumulate(samples, update, sums));
  return samples->ops->kmeans.means(samples->backend, sums, centres.values);
}

// Takes sampled rows as centres, and runs one step of Lloyd's iteration, which makes the clusters
// compact enough.
static ck_status find_centres(ck_scope *scope, const ck_dataset *samples, ck_matrix centres) {
  const int32_t k = (int32_t)centres.rows;
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, k);
  CK_TRY(ck_scope_check(scope));
  ck_sample_rows(samples->matrix.rows, k, 0, rows);
  CK_TRY(ck_gather(samples, samples->matrix, rows, k, centres.values));
  if (k == 1)
    return CK_OK;
  CK_TRY(ck_assign(samples, ck_all_rows(samples), centres.values, k, samples->nearest));
  return move_to_means(scope, samples, centres);
}

static ck_status centres_of_labels(ck_scope *scope, const ck_dataset *samples, const int32_t *given,
                                   ck_matrix centres) {
  int32_t *labels = CK_ALLOC_HOST(scope, int32_t, samples->matrix.rows);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; i < samples->matrix.rows; i++)
    labels[i] = given[i] - 1;
  CK_TRY(ck_upload(samples, samples->nearest, labels, CK_BYTES(labels, samples->matrix.rows)));
  CK_TRY(samples->ops->memory.fill(samples->backend, centres.values, 0,
                                   CK_BYTES(centres.values, centres.rows * centres.columns)));
  return move_to_means(scope, samples, centres);
}

// Given centroids must not affect the scaling of the rows, because that could change a result. So
// they are ignored if that scaling would take them out of range.
static bool centroids_fit(const ck_dataset *data, const ck_knn_params *params) {
  const int64_t cells = (int64_t)params->clusters * data->matrix.columns;
  for (int64_t i = 0; i < cells; i++)
    if (ck_range_of(params->centroids[i]).high + data->shift > CK_SAFE_HIGH)
      return false;
  return true;
}

// Fills `ordered` with centres, so that those near each other are consecutive. Given assignments
// are used only to compute centres. Every row then goes to its nearest centre, so poor assignments
// cost little.
static ck_status choose_centres(ck_scope *scope, const ck_dataset *samples,
                                const ck_knn_params *params, ck_matrix ordered) {
  const int32_t k = (int32_t)ordered.rows;
  const ck_span all = {0, k, NULL};
  const ck_matrix centres =
      ck_doubles(CK_ALLOC(scope, double, (ordered.rows * ordered.columns)), k, ordered.columns);
  int32_t *order = CK_ALLOC(scope, int32_t, 2 * (int64_t)k);
  CK_TRY(ck_scope_check(scope));
  if (k != params->clusters) {
    CK_TRY(find_centres(scope, samples, centres));
  } else if (params->centroids != NULL) {
    CK_TRY(ck_upload_centres(samples, params->centroids, k, false, centres.values));
    if (samples->metric == CK_METRIC_COSINE)
      CK_TRY(samples->ops->matrix.normalise(samples->backend, centres, all, NULL));
  } else {
    CK_TRY(centres_of_labels(scope, samples, params->assignments, centres));
  }
  CK_TRY(ck_group_centres(samples, centres, CENTRES_IN_ORDER, order));
  return samples->ops->matrix.gather(samples->backend, centres, (ck_span){0, k, order},
                                     ordered.values);
}

// A counting sort of a span's rows by cluster. `starts` may be NULL.
static ck_status sort_rows(ck_scope *scope, const ck_dataset *data, ck_span span, int32_t clusters,
                           int32_t *sorted, int32_t *starts) {
  int32_t *labels = CK_ALLOC_HOST(scope, int32_t, span.count);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, span.count);
  int32_t *ends = ck_arena_zeros(&scope->host, (int64_t)clusters + 2, sizeof *ends);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_download(data, labels, data->nearest + span.first, CK_BYTES(labels, span.count)));
  for (int64_t i = 0; i < span.count; i++)
    ends[labels[i] + 2]++;
  for (int32_t c = 0; c < clusters; c++)
    ends[c + 2] += ends[c + 1];
  for (int64_t i = 0; i < span.count; i++)
    rows[ends[labels[i] + 1]++] = (int32_t)(span.first + i);
  if (starts != NULL)
    CK_TRY(ck_upload(data, starts, ends, CK_BYTES(ends, clusters + 1)));
  return ck_upload(data, sorted, rows, CK_BYTES(rows, span.count));
}

ck_status ck_ball_cover_build(ck_scope *scope, const ck_dataset *data, const ck_knn_params *params,
                              ck_ball_cover *cover) {
  ck_dataset samples = *data;
  samples.matrix.rows = params->samples;
  const bool given = params->clusters > 0 && params->clusters <= params->samples &&
                     (params->centroids == NULL || centroids_fit(data, params));
  const int32_t k = given ? params->clusters : default_clusters(params->samples);
  ck_knn_params hints = *params;
  hints.clusters = given ? k : 0;
  const int32_t columns = data->matrix.columns;
  const int64_t cells = (int64_t)k * columns;
  const ck_matrix centres = ck_doubles(CK_ALLOC(scope, double, cells), k, columns);
  const ck_farthest_args radii = {
      params->samples, data->nearest, data->distances, NULL, k, CK_ALLOC(scope, ck_pair, k)};
  int32_t *starts = CK_ALLOC(scope, int32_t, (int64_t)k + 1);
  int32_t *sorted = CK_ALLOC(scope, int32_t, data->matrix.rows);
  CK_TRY(ck_scope_check(scope));
  *cover = (ck_ball_cover){data,   params->samples, k,      centres.values,
                           starts, radii.farthest,  sorted, NULL};

  ck_scope step = ck_scope_open(data->backend);
  CK_TRY(ck_scope_close(&step, choose_centres(&step, &samples, &hints, centres)));
  CK_TRY(ck_assign(data, ck_all_rows(data), centres.values, k, data->nearest));
  CK_TRY(ck_paired_distances(data, centres.values, data->nearest, false));
  CK_TRY(data->ops->kmeans.farthest(data->backend, radii));
  CK_TRY(ck_scope_close(&step, sort_rows(&step, data, ck_all_rows(&samples), k, sorted, starts)));
  const ck_span queries = {params->samples, data->matrix.rows - params->samples, NULL};
  if (queries.count > 0)
    CK_TRY(ck_scope_close(&step, sort_rows(&step, data, queries, k, sorted + queries.first, NULL)));

  // The memory plan counts one set of prepared centres, and the samples now become that set.
  ck_free_prepared_centres(data->prepared);
  const ck_filter_ops *filter = &data->ops->filter;
  CK_TRY(filter->open_centres(data->backend, scope, data->prepared->rows, (int32_t)params->samples,
                              &cover->prepared_samples));
  return filter->set_centres(data->backend, cover->prepared_samples, samples.matrix, sorted);
}

ck_status ck_ball_cover_search(ck_scope *scope, const ck_ball_cover *cover, int32_t k,
                               ck_knn_distances distances, ck_knn_lists *lists) {
  const ck_dataset *data = cover->data;
  const ck_search_ops *search = &data->ops->search;
  const int64_t first_query = data->matrix.rows > cover->samples ? cover->samples : 0;
  const int64_t queries = data->matrix.rows - first_query;
  const int64_t cells = queries * k;
  ck_knn_args args = {.k = k,
                      .first_query = first_query,
                      .queries = queries,
                      .clusters = cover->clusters,
                      .centres = cover->centres,
                      .starts = cover->starts,
                      .farthest = cover->farthest,
                      .labels = data->nearest,
                      .offsets = data->distances,
                      .shift = -data->shift,
                      .squared = distances == CK_REFERENCE_DISTANCES};
  args.index = CK_ALLOC(scope, int32_t, cells);
  args.distances = distances == CK_NO_DISTANCES ? NULL : CK_ALLOC(scope, double, cells);
  args.examined = CK_ALLOC(scope, int64_t, 1);
  CK_TRY(ck_scope_check(scope));

  int64_t examined = 0;
  CK_TRY(data->ops->memory.fill(data->backend, args.examined, 0, sizeof examined));
  for (ck_span span = {0, 0, cover->sorted + first_query}; span.first < queries;
       span.first += span.count) {
    span.count = ck_min(search->block_queries(data->backend, cover->prepared_samples, k),
                        queries - span.first);
    CK_TRY(ck_poll(data));
    CK_TRY(search->knn(data->backend, data->prepared->rows, cover->prepared_samples, span, args));
  }
  CK_TRY(ck_download(data, &examined, args.examined, sizeof examined));
  const double share = fmin(1, (double)examined / (double)cover->samples / (double)queries);
  *lists = (ck_knn_lists){queries, k, args.index, args.distances, share};
  return CK_OK;
}
