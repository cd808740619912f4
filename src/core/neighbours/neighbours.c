// A whole search for neighbours: loads the rows, searches one resident shard or several, and copies
// out the result.
#include "core/neighbours/neighbours.h"

#include "core/array/array.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/view.h"
#include "core/distributed/load.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/local/ball_cover.h"
#include "core/local/dataset.h"
#include "core/math/dtype.h"
#include "core/math/normalise.h"
#include "core/neighbours/sharded.h"
#include "core/shard/workload.h"

static ck_status download(const ck_dataset *data, const ck_knn_lists *lists,
                          const ck_knn_params *params) {
  enum { PIECE = 1 << 24 };
  const int64_t cells = lists->queries * lists->k;
  for (int64_t done = 0; done < cells; done += PIECE) {
    const int64_t count = ck_min(PIECE, cells - done);
    CK_TRY(ck_poll(data));
    CK_TRY(ck_download(data, params->index + done, lists->index + done,
                       CK_BYTES(lists->index, count)));
    if (params->distances == NULL)
      continue;
    double *distances = params->distances + done;
    CK_TRY(ck_download(data, distances, lists->distances + done, CK_BYTES(distances, count)));
    const int64_t chords = data->metric == CK_METRIC_COSINE ? count : 0;
    const int32_t threads = ck_threads_for(data->backend->threads, 20 * (double)chords);
    CK_PARALLEL_FOR(threads)
    for (int64_t i = 0; i < chords; i++)
      distances[i] = ck_angle(distances[i]);
  }
  return CK_OK;
}

// Angles are computed on the host, since a GPU's arcsine may round differently.
static ck_status deliver(ck_scope *scope, const ck_dataset *data, const ck_knn_lists *lists,
                         const ck_knn_params *params) {
  if (params->index_out == NULL)
    return download(data, lists, params);
  const ck_view index =
      ck_view_matrix(lists->index, CK_DTYPE_INTEGER, lists->queries, lists->k, false);
  const ck_view distances =
      ck_view_matrix(lists->distances, CK_DTYPE_DOUBLE, lists->queries, lists->k, false);
  if (params->distances_out != NULL && data->metric == CK_METRIC_COSINE) {
    const int64_t cells = ck_view_count(&distances);
    const ck_knn_params host = {.index = CK_ALLOC_HOST(scope, int32_t, cells),
                                .distances = CK_ALLOC_HOST(scope, double, cells)};
    CK_TRY(ck_scope_check(scope));
    CK_TRY(download(data, lists, &host));
    CK_TRY(ck_upload(data, lists->distances, host.distances, CK_BYTES(host.distances, cells)));
  }
  CK_TRY(ck_array_copy(scope, &index, params->index_out));
  return params->distances_out == NULL ? CK_OK
                                       : ck_array_copy(scope, &distances, params->distances_out);
}

// The lists are merged on the host, so arrays on a GPU are filled from there.
static ck_status search_shards(ck_scope *scope, ck_shard_set *shards, const ck_knn_params *params,
                               ck_knn_profile *profile) {
  ck_knn_params host = *params;
  if (params->index_out != NULL) {
    const int64_t cells = ck_view_count(params->index_out);
    host.index = CK_ALLOC_HOST(scope, int32_t, cells);
    host.distances = params->distances_out == NULL ? NULL : CK_ALLOC_HOST(scope, double, cells);
    CK_TRY(ck_scope_check(scope));
  }
  double mark = ck_seconds();
  CK_TRY(ck_knn_sharded(shards, &host, &profile->examined));
  if (params->index_out != NULL)
    CK_TRY(ck_array_upload(scope, host.index, CK_DTYPE_INTEGER, params->index_out));
  if (params->distances_out != NULL)
    CK_TRY(ck_array_upload(scope, host.distances, CK_DTYPE_DOUBLE, params->distances_out));
  return ck_end_phase(&shards->root, &mark, &profile->search);
}

static ck_status search_resident(ck_scope *scope, const ck_dataset *data,
                                 const ck_knn_params *params, ck_knn_profile *profile) {
  const bool distances = params->distances != NULL || params->distances_out != NULL;
  ck_ball_cover cover;
  ck_knn_lists lists;
  double mark = ck_seconds();
  CK_TRY(ck_ball_cover_build(scope, data, params, &cover));
  CK_TRY(ck_end_phase(data, &mark, &profile->clustering));
  CK_TRY(ck_ball_cover_search(scope, &cover, params->k,
                              distances ? CK_UNSQUARED_DISTANCES : CK_NO_DISTANCES, &lists));
  CK_TRY(ck_end_phase(data, &mark, &profile->search));
  profile->examined = lists.examined;
  CK_TRY(deliver(scope, data, &lists, params));
  return ck_end_phase(data, &mark, &profile->download);
}

static ck_status find(ck_shard_set *shards, const ck_workload *workload,
                      const ck_knn_params *params, ck_knn_profile *profile) {
  double mark = ck_seconds();
  CK_TRY(ck_shard_set_load(shards, workload, NULL, 0));
  CK_TRY(ck_end_phase(&shards->root, &mark, &profile->upload));
  ck_scope scope = ck_scope_open(shards->reader);
  return ck_scope_close(&scope, shards->shares_root
                                    ? search_resident(&scope, &shards->single.data, params, profile)
                                    : search_shards(&scope, shards, params, profile));
}

ck_status ck_find_neighbours(const ck_resources *resources, const ck_input *input,
                             const ck_knn_params *params, ck_knn_profile *profile,
                             ck_error *error) {
  // Without queries, a search among shards finds each sample itself too, and removes it afterwards.
  const ck_workload workload = {.neighbours = params->k + (input->source->rows == params->samples),
                                .samples = params->samples};
  ck_shard_set shards;
  *profile = (ck_knn_profile){0};
  ck_status status = ck_shard_set_open(&shards, resources, input, &workload, error);
  if (status == CK_OK)
    status = find(&shards, &workload, params, profile);
  return ck_shard_set_close(&shards, &profile->placement, status);
}
