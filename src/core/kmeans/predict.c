// Labels rows by their nearest among given centres.
#include "core/kmeans/predict.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/collectives.h"
#include "core/distributed/frame.h"
#include "core/distributed/load.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

static ck_status label(ck_scope *scope, ck_shard_set *shards, const double *given, int32_t k,
                       int32_t *labels, double *distances) {
  const ck_dataset *root = &shards->root;
  double *centres = CK_ALLOC(scope, double, (int64_t)k * root->matrix.columns);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload_centres(root, given, k, false, centres));
  const ck_task task = {.kind = CK_TASK_ASSIGN,
                        .assign = {.model = 0,
                                   .centres = ck_root_centres(shards, centres, k),
                                   .set_distances = distances != NULL}};
  CK_TRY(ck_broadcast_task(shards, task));
  CK_TRY(ck_fetch_labels(shards, 0, labels));
  if (distances == NULL)
    return CK_OK;
  CK_TRY(ck_fetch_distances(shards, distances));
  for (int64_t i = 0; i < root->matrix.rows; i++)
    distances[i] = ck_reported_distance(root, distances[i]);
  return CK_OK;
}

ck_workload ck_predict_workload(int32_t k) {
  return (ck_workload){.k = k, .models = 1};
}

// Each centre is a segment of its own.
static ck_status measure_all(ck_scope *scope, ck_shard_set *shards, const double *given, int32_t k,
                             double *distances) {
  const ck_dataset *root = &shards->root;
  const int64_t rows = root->matrix.rows;
  const int32_t columns = root->matrix.columns;
  const int32_t most =
      (int32_t)ck_min(k, ck_min(ck_most_targets(columns), ck_max(16, ck_most_segments(rows))));
  double *centres = CK_ALLOC(scope, double, (int64_t)k *columns);
  int32_t *ends = CK_ALLOC_HOST(scope, int32_t, most);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload_centres(root, given, k, false, centres));
  for (int32_t c = 0; c < most; c++)
    ends[c] = c + 1;
  for (int64_t first = 0; first < k; first += most) {
    const int32_t count = (int32_t)ck_min(most, k - first);
    const ck_total_distances_task task = {
        .centres = ck_root_centres(shards, centres + first * columns, count),
        .ends = ends,
        .segments = count};
    double *own = distances + first * rows;
    CK_TRY(ck_total_distances(shards, task, own));
    for (int64_t i = 0; (root->shift != 0 || root->metric == CK_METRIC_COSINE) && i < rows * count;
         i++)
      own[i] = root->metric == CK_METRIC_COSINE ? ck_angle(own[i]) : ck_scale(own[i], -root->shift);
  }
  return CK_OK;
}

ck_status ck_predict(const ck_resources *resources, const ck_input *input, const double *centres,
                     int32_t k, int32_t *labels, double *distances, ck_error *error) {
  const ck_workload workload = ck_predict_workload(k);
  if (input->source->rows == 0)
    return CK_OK;
  ck_shard_set shards;
  ck_status status = ck_shard_set_open(&shards, resources, input, &workload, error);
  if (status == CK_OK)
    status = ck_shard_set_load(&shards, &workload, (ck_targets){centres, k, NULL});
  ck_scope scope = ck_scope_open(shards.root.backend);
  if (status == CK_OK)
    status = ck_scope_close(&scope, labels == NULL
                                        ? measure_all(&scope, &shards, centres, k, distances)
                                        : label(&scope, &shards, centres, k, labels, distances));
  return ck_shard_set_close(&shards, NULL, status);
}
