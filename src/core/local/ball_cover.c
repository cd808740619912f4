// Builds a ball cover. The samples are sorted by cluster, so that a back end can skip the clusters
// that the triangle inequality rules out for a query. The clusters' radii are measured, so any
// clustering gives the same neighbours.
#include "core/local/ball_cover.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/local/duplicates.h"
#include "core/local/group_centres.h"
#include "core/local/sums_layout.h"
#include "core/math/cluster_sums.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"

#include <math.h>
#include <string.h>

// A cluster has about sqrt(n) / 2 samples, which balances the time to test clusters against the
// time to read those that pass.
enum { FEWEST_CLUSTERED = 2048, SMALLEST_CLUSTER = 128, CENTRES_IN_ORDER = 4 };

// Clustering takes about as long as searching without it for so many queries for each cluster.
enum { QUERIES_PER_CLUSTER = 4 };

// Duplicates are looked for only if there are at least so many queries.
enum { QUERIES_FOR_DUPLICATES = 16 };

static int32_t default_clusters(int64_t samples) {
  const int64_t size = ck_max(SMALLEST_CLUSTER, (int64_t)sqrt((double)samples) / 2);
  return samples < FEWEST_CLUSTERED ? 0 : (int32_t)(samples / size);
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

// Picks k rows from all over the `distinct` ones, which have no earlier duplicate. Equal centres
// would all tie for every row.
static void pick_distinct(const ck_ball_cover *cover, int32_t k, int32_t *rows) {
  const int32_t *earlier = cover->duplicates.earlier;
  ck_sample_rows(cover->duplicates.distinct, k, 0, rows);
  for (int32_t row = 0, seen = 0, picked = 0; earlier != NULL && picked < k; row++)
    if (earlier[row] == 0 && seen++ == rows[picked])
      rows[picked++] = row;
}

// Takes sampled rows as centres, and runs one step of Lloyd's iteration, which makes the clusters
// compact enough.
static ck_status find_centres(ck_scope *scope, const ck_ball_cover *cover, ck_matrix centres) {
  const ck_dataset *samples = cover->data;
  const int32_t k = (int32_t)centres.rows;
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, k);
  CK_TRY(ck_scope_check(scope));
  pick_distinct(cover, k, rows);
  CK_TRY(ck_gather(samples, samples->matrix, rows, k, centres.values));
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
static bool centroids_fit(const ck_dataset *data, ck_given_clusters given) {
  const int64_t cells = (int64_t)given.count * data->matrix.columns;
  for (int64_t i = 0; i < cells; i++)
    if (ck_range_of(given.centroids[i]).high + data->shift > CK_SAFE_HIGH)
      return false;
  return true;
}

// Fills `ordered` with centres, so that those near each other are consecutive. Given assignments
// are used only to compute centres. Every row then goes to its nearest centre, so poor assignments
// cost little.
static ck_status choose_centres(ck_scope *scope, const ck_ball_cover *cover,
                                ck_given_clusters given, ck_matrix ordered) {
  const ck_dataset *samples = cover->data;
  const int32_t k = (int32_t)ordered.rows;
  const ck_span all = {0, k, NULL};
  const ck_matrix centres =
      ck_doubles(CK_ALLOC(scope, double, (ordered.rows * ordered.columns)), k, ordered.columns);
  int32_t *order = CK_ALLOC(scope, int32_t, 2 * (int64_t)k);
  CK_TRY(ck_scope_check(scope));
  if (given.count == 0) {
    CK_TRY(find_centres(scope, cover, centres));
  } else if (given.centroids != NULL) {
    CK_TRY(ck_upload_centres(samples, given.centroids, k, false, centres.values));
    if (samples->metric == CK_METRIC_COSINE)
      CK_TRY(samples->ops->matrix.normalise(samples->backend, centres, all, NULL));
  } else {
    CK_TRY(centres_of_labels(scope, samples, given.assignments, centres));
  }
  CK_TRY(ck_group_centres(samples, centres, CENTRES_IN_ORDER, order));
  return samples->ops->matrix.gather(samples->backend, centres, (ck_span){0, k, order},
                                     ordered.values);
}

// A counting sort by cluster of the rows that have fewer than `copies` earlier duplicates.
typedef struct {
  int32_t clusters;       // 0 to keep the rows in order
  const int32_t *earlier; // as in ck_duplicates; NULL to keep all rows
  int32_t copies;
  int32_t *sorted;
  int32_t *starts; // or NULL
  int64_t kept;
} row_sort;

static ck_status sort_rows(ck_scope *scope, const ck_dataset *data, row_sort *sort) {
  const int64_t count = data->matrix.rows;
  const int32_t clusters = (int32_t)ck_max(sort->clusters, 1);
  int32_t *labels = CK_ALLOC_HOST(scope, int32_t, count);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, count);
  int32_t *ends = ck_arena_zeros(&scope->host, (int64_t)clusters + 3, sizeof *ends);
  CK_TRY(ck_scope_check(scope));
  if (sort->clusters > 0)
    CK_TRY(ck_download(data, labels, data->nearest, CK_BYTES(labels, count)));
  else
    memset(labels, 0, (size_t)CK_BYTES(labels, count));
  // The rows that are left out form one more cluster, at the end.
  for (int64_t i = 0; sort->earlier != NULL && i < count; i++)
    labels[i] = sort->earlier[i] < sort->copies ? labels[i] : clusters;
  for (int64_t i = 0; i < count; i++)
    ends[labels[i] + 2]++;
  for (int32_t c = 0; c < clusters; c++)
    ends[c + 2] += ends[c + 1];
  for (int64_t i = 0; i < count; i++)
    rows[ends[labels[i] + 1]++] = (int32_t)i;
  sort->kept = ends[clusters];
  if (sort->starts != NULL)
    CK_TRY(ck_upload(data, sort->starts, ends, CK_BYTES(ends, clusters + 1)));
  return ck_upload(data, sort->sorted, rows, CK_BYTES(rows, sort->kept));
}

static ck_status assign_and_sort(const ck_ball_cover *cover, const ck_dataset *data,
                                 row_sort sort) {
  CK_TRY(ck_assign(data, ck_all_rows(data), cover->centres, cover->clusters, data->nearest));
  CK_TRY(ck_paired_distances(data, cover->centres, data->nearest, false));
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, sort_rows(&scope, data, &sort));
}

ck_status ck_ball_cover_sort_queries(const ck_ball_cover *cover, const ck_dataset *queries,
                                     int32_t *sorted) {
  return assign_and_sort(cover, queries, (row_sort){.clusters = cover->clusters, .sorted = sorted});
}

// Takes the clusters of a few sampled rows. They overlap if, for three in four pairs of them, a
// ball of half the radius around one centre meets the other cluster's ball.
static ck_status judge_overlap(ck_scope *scope, ck_ball_cover *cover) {
  enum { SAMPLED = 24 };
  const ck_dataset *data = cover->data;
  const int64_t columns = data->matrix.columns;
  const int32_t k = cover->clusters;
  const int32_t count = (int32_t)ck_min(SAMPLED, data->matrix.rows);
  int32_t *starts = CK_ALLOC_HOST(scope, int32_t, (int64_t)k + 1);
  ck_pair *farthest = CK_ALLOC_HOST(scope, ck_pair, k);
  double *gathered = CK_ALLOC(scope, double, (count * columns));
  double *centres = CK_ALLOC_HOST(scope, double, (count * columns));
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_download(data, starts, cover->sorted_starts, CK_BYTES(starts, (int64_t)k + 1)));
  CK_TRY(ck_download(data, farthest, cover->farthest, CK_BYTES(farthest, k)));
  int32_t sampled[SAMPLED] = {0};
  ck_sample_rows(data->matrix.rows, count, 0, sampled);
  for (int32_t i = 0; i < count; i++)
    sampled[i] = (int32_t)ck_lower_bound(starts, 0, (int64_t)k + 1, sampled[i] + 1) - 1;
  CK_TRY(
      ck_gather(data, ck_doubles(cover->centres, k, (int32_t)columns), sampled, count, gathered));
  CK_TRY(ck_download(data, centres, gathered, CK_BYTES(centres, count * columns)));
  int32_t apart = 0;
  for (int32_t a = 0; a < count; a++)
    for (int32_t b = 0; b < a; b++) {
      double distance = 0;
      for (int64_t j = 0; j < columns; j++)
        distance += ck_term(false, centres[a * columns + j], centres[b * columns + j]);
      apart += ck_beyond(distance, sqrt(farthest[sampled[a]].distance) / 2 +
                                       sqrt(farthest[sampled[b]].distance));
    }
  cover->overlap = 8 * apart < count * (count - 1);
  return CK_OK;
}

static ck_status cluster(ck_ball_cover *cover, int32_t k, ck_given_clusters given) {
  const ck_dataset *data = cover->data;
  const int64_t rows = data->matrix.rows;
  const int32_t columns = data->matrix.columns;
  ck_scope *memory = &cover->memory;
  const ck_matrix centres = ck_doubles(CK_ALLOC(memory, double, (int64_t)k *columns), k, columns);
  const ck_farthest_args radii = {
      rows, data->nearest, data->distances, NULL, k, CK_ALLOC(memory, ck_pair, k)};
  const row_sort sort = {.clusters = k,
                         .sorted = CK_ALLOC(memory, int32_t, rows),
                         .starts = CK_ALLOC(memory, int32_t, (int64_t)k + 1)};
  CK_TRY(ck_scope_check(memory));
  cover->clusters = k;
  cover->centres = centres.values;
  cover->farthest = radii.farthest;
  cover->sorted = sort.sorted;
  cover->sorted_starts = sort.starts;
  CK_TRY(ck_prepare_rows(data, (ck_planned_fit){0}));
  ck_scope step = ck_scope_open(data->backend);
  CK_TRY(ck_scope_close(&step, choose_centres(&step, cover, given, centres)));
  CK_TRY(assign_and_sort(cover, data, sort));
  CK_TRY(data->ops->kmeans.farthest(data->backend, radii));
  return ck_scope_close(&step, judge_overlap(&step, cover));
}

// Inner products do not obey the triangle inequality, and compressed samples have a search of their
// own.
static ck_status build(ck_ball_cover *cover, ck_given_clusters given) {
  const ck_dataset *data = cover->data;
  const int64_t rows = data->matrix.rows;
  if (rows >= FEWEST_CLUSTERED && cover->queries >= QUERIES_FOR_DUPLICATES)
    CK_TRY(ck_find_duplicates(&cover->memory, data, &cover->duplicates));
  if (given.count > rows || (given.centroids != NULL && !centroids_fit(data, given)))
    given.count = 0;
  const int32_t k = given.count > 0 ? given.count : default_clusters(cover->duplicates.distinct);
  const ck_search_shape shape = {
      .queries = cover->queries, .samples = rows, .columns = data->matrix.columns};
  if (k == 0 || data->metric == CK_METRIC_DOT || ck_is_compressed(&data->matrix) ||
      cover->queries < ck_min(rows, (int64_t)QUERIES_PER_CLUSTER * k) ||
      !data->ops->search.uses_clusters(data->backend, shape))
    return CK_OK;
  return ck_prepared_close(data->prepared, cluster(cover, k, given));
}

ck_status ck_ball_cover_build(ck_ball_cover *cover, const ck_dataset *data, int64_t queries,
                              ck_given_clusters given) {
  *cover = (ck_ball_cover){.data = data,
                           .queries = queries,
                           .memory = ck_scope_open(data->backend),
                           .duplicates = {NULL, 1, data->matrix.rows},
                           .sample_memory = ck_scope_open(data->backend)};
  const ck_status status = build(cover, given);
  return status == CK_OK ? CK_OK : ck_ball_cover_close(cover, status);
}

static ck_status prepare(ck_ball_cover *cover, ck_prepared_centres **samples) {
  const ck_dataset *data = cover->data;
  ck_scope *memory = &cover->sample_memory;
  ck_samples_args args = {data->matrix,
                          data->frame,
                          {0, data->matrix.rows, cover->sorted},
                          data->metric == CK_METRIC_DOT,
                          cover->queries};
  cover->starts = cover->sorted_starts;
  if (cover->copies < cover->duplicates.most) {
    row_sort sort = {.clusters = cover->clusters,
                     .earlier = cover->duplicates.earlier,
                     .copies = cover->copies,
                     .sorted = CK_ALLOC(memory, int32_t, data->matrix.rows),
                     .starts = CK_ALLOC(memory, int32_t, (int64_t)cover->clusters + 2)};
    CK_TRY(ck_scope_check(memory));
    ck_scope step = ck_scope_open(data->backend);
    CK_TRY(ck_scope_close(&step, sort_rows(&step, data, &sort)));
    args.positions = (ck_span){0, sort.kept, sort.sorted};
    cover->starts = sort.starts;
  }
  cover->positions = args.positions.count;
  return data->ops->search.open_samples(data->backend, memory, args, samples);
}

// Samples that were prepared for a somewhat larger k are kept, since preparing takes longer than a
// few more duplicates do.
ck_status ck_ball_cover_prepare(ck_ball_cover *cover, int32_t k) {
  const int64_t most = cover->duplicates.most;
  const int64_t copies = k == 0 ? most : ck_min((int64_t)k + 1, most);
  if (cover->samples != NULL && cover->copies >= copies && cover->copies <= 2 * copies + 16)
    return CK_OK;
  (void)ck_scope_close(&cover->sample_memory, CK_OK);
  cover->samples = NULL;
  cover->copies = (int32_t)copies;
  ck_prepared_centres *samples = NULL;
  CK_TRY(prepare(cover, &samples));
  cover->samples = samples;
  return CK_OK;
}

ck_status ck_ball_cover_close(ck_ball_cover *cover, ck_status status) {
  (void)ck_scope_close(&cover->sample_memory, CK_OK);
  (void)ck_scope_close(&cover->memory, CK_OK);
  *cover = (ck_ball_cover){0};
  return status;
}
