// Compares all rows with the rows of one cluster after another. Each cluster is cut into segments
// of a length that depends only on the columns, so the order of every sum is the same on every
// machine.
#include "core/kmeans/silhouette.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/collectives.h"
#include "core/distributed/frame.h"
#include "core/distributed/load.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/predict.h"
#include "core/local/dataset.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

#include <math.h>

typedef struct {
  ck_shard_set *shards;
  const int32_t *labels;
  ck_silhouettes found;
  int32_t *sorted; // the rows, by cluster
  int64_t *ends;   // the place among those after the last row of each cluster, from 1
  double *masses;  // the weight of each cluster, from 1
  double *sums;    // for each row, of its distances to the current cluster so far
} silhouette_job;

static void sort_by_cluster(const silhouette_job *job, int32_t k) {
  const int64_t rows = job->shards->root.matrix.rows;
  const double *weights = job->shards->input->weights;
  for (int64_t row = 0; row < rows; row++) {
    job->ends[job->labels[row] + 1]++;
    job->masses[job->labels[row]] += weights == NULL ? 1 : weights[row];
    job->found.between[row] = INFINITY;
  }
  for (int32_t c = 1; c <= k; c++)
    job->ends[c + 1] += job->ends[c];
  for (int64_t row = 0; row < rows; row++)
    job->sorted[job->ends[job->labels[row]]++] = (int32_t)row;
}

// Fills `ends` with as many segments from the place `first` on as one task takes, and returns their
// number.
static int32_t cut_segments(const silhouette_job *job, int64_t first, int32_t *ends) {
  const int64_t rows = job->shards->root.matrix.rows;
  const int32_t most = ck_most_targets(job->shards->root.matrix.columns);
  int32_t count = 0;
  for (int64_t at = first; at < rows && count < ck_most_segments(rows); count++) {
    at = ck_min(at + most, job->ends[job->labels[job->sorted[at]]]);
    if (at - first > most)
      break;
    ends[count] = (int32_t)(at - first);
  }
  return count;
}

// `end` is the place after the segment's last row.
static void add_segment(const silhouette_job *job, int64_t end, const double *totals) {
  const int64_t rows = job->shards->root.matrix.rows;
  const int32_t cluster = job->labels[job->sorted[end - 1]];
  const bool is_last = end == job->ends[cluster];
  const ck_silhouettes found = job->found;
  const int32_t threads = ck_threads_for(job->shards->root.backend->threads, 2 * (double)rows);
  CK_PARALLEL_FOR(threads)
  for (int64_t row = 0; row < rows; row++) {
    const double sum = job->sums[row] + totals[row];
    job->sums[row] = is_last ? 0 : sum;
    if (is_last && job->labels[row] == cluster) {
      found.within[row] = sum;
    } else if (is_last && sum / job->masses[cluster] < found.between[row]) {
      found.between[row] = sum / job->masses[cluster];
      found.neighbour[row] = cluster;
    }
  }
}

static ck_status compare_all(ck_scope *scope, silhouette_job *job, int32_t k) {
  ck_shard_set *shards = job->shards;
  const ck_input *input = shards->input;
  const int64_t rows = shards->root.matrix.rows;
  const int64_t most = ck_min(rows, ck_most_targets(shards->root.matrix.columns));
  const int64_t most_segments = ck_min(most, ck_most_segments(rows));
  job->sorted = CK_ALLOC_HOST(scope, int32_t, rows);
  job->ends = ck_arena_zeros(&scope->host, (int64_t)k + 2, sizeof *job->ends);
  job->masses = ck_arena_zeros(&scope->host, (int64_t)k + 1, sizeof *job->masses);
  job->sums = ck_arena_zeros(&scope->host, rows, sizeof *job->sums);
  double *targets = CK_ALLOC(scope, double, (most * shards->root.matrix.columns));
  double *weights = CK_ALLOC_HOST(scope, double, most);
  int32_t *ends = CK_ALLOC_HOST(scope, int32_t, most_segments);
  double *totals = CK_ALLOC_HOST(scope, double, (rows * most_segments));
  CK_TRY(ck_scope_check(scope));
  sort_by_cluster(job, k);
  for (int64_t first = 0; first < rows;) {
    const int32_t segments = cut_segments(job, first, ends);
    const int32_t count = ends[segments - 1];
    for (int32_t i = 0; input->weights != NULL && i < count; i++)
      weights[i] = input->weights[job->sorted[first + i]];
    CK_TRY(ck_gather_rows(shards, job->sorted + first, count, targets));
    const ck_total_distances_task task = {.centres = ck_root_centres(shards, targets, count),
                                          .ends = ends,
                                          .segments = segments,
                                          .angles = input->metric == CK_METRIC_COSINE,
                                          .weighted = input->weights != NULL,
                                          .weights = weights};
    CK_TRY(ck_total_distances(shards, task, totals));
    for (int32_t segment = 0; segment < segments; segment++)
      add_segment(job, first + ends[segment], totals + segment * rows);
    first += count;
    CK_TRY(ck_report_progress(&input->hooks, (double)first / (double)rows, NAN,
                              scope->backend->error));
  }
  return CK_OK;
}

ck_status ck_find_silhouettes(const ck_resources *resources, const ck_input *input,
                              const int32_t *labels, int32_t k, ck_silhouettes found,
                              ck_error *error) {
  const ck_workload workload = ck_predict_workload(1);
  ck_shard_set shards;
  ck_status status = ck_shard_set_open(&shards, resources, input, &workload, error);
  if (status == CK_OK)
    status = ck_shard_set_load(&shards, &workload, (ck_targets){0});
  silhouette_job job = {.shards = &shards, .labels = labels, .found = found};
  ck_scope scope = ck_scope_open(shards.root.backend);
  if (status == CK_OK)
    status = ck_scope_close(&scope, compare_all(&scope, &job, k));
  return ck_shard_set_close(&shards, NULL, status);
}
