// Finds each query's nearest samples, in one search or shard by shard, and delivers them.
#include "core/shard/knn.h"

#include "core/array/array.h"
#include "core/math/normalise.h"

static ck_status download(const ck_data *data, const ck_quest *quest,
                          const ck_neighbours *request) {
  enum { PIECE = 1 << 24 };
  const int64_t cells = quest->queries * quest->k;
  for (int64_t done = 0; done < cells; done += PIECE) {
    const int64_t count = ck_min(PIECE, cells - done);
    CK_TRY(ck_poll(data));
    CK_TRY(ck_get(data, request->index + done, quest->index + done, CK_BYTES(quest->index, count)));
    if (request->distances == NULL)
      continue;
    double *distances = request->distances + done;
    CK_TRY(ck_get(data, distances, quest->distances + done, CK_BYTES(distances, count)));
    const int64_t chords = data->metric == CK_METRIC_COSINE ? count : 0;
    const int32_t threads = ck_threads_for(data->backend->threads, 20 * (double)chords);
    CK_PARALLEL_FOR(threads)
    for (int64_t i = 0; i < chords; i++)
      distances[i] = ck_angle(distances[i]);
  }
  return CK_OK;
}

// Angles are taken on the host, whose arcsine is not the GPU's.
static ck_status deliver(ck_scope *scope, const ck_data *data, const ck_quest *quest,
                         const ck_neighbours *request) {
  if (request->index_out == NULL)
    return download(data, quest, request);
  const ck_view index =
      ck_view_matrix(quest->index, CK_CELL_INTEGER, quest->queries, quest->k, false);
  const ck_view distances =
      ck_view_matrix(quest->distances, CK_CELL_DOUBLE, quest->queries, quest->k, false);
  if (request->distances_out != NULL && data->metric == CK_METRIC_COSINE) {
    const int64_t cells = ck_view_count(&distances);
    const ck_neighbours host = {.index = CK_TAKE_HOST(scope, int32_t, cells),
                                .distances = CK_TAKE_HOST(scope, double, cells)};
    CK_TRY(ck_scope_check(scope));
    CK_TRY(download(data, quest, &host));
    CK_TRY(ck_put(data, quest->distances, host.distances, CK_BYTES(host.distances, cells)));
  }
  CK_TRY(ck_array_copy(scope, &index, request->index_out));
  return request->distances_out == NULL ? CK_OK
                                        : ck_array_copy(scope, &distances, request->distances_out);
}

// The lists are merged on the host, so arrays on a card are filled from there.
static ck_status search_shards(ck_scope *scope, ck_team *team, const ck_neighbours *request,
                               ck_search_profile *profile) {
  ck_neighbours host = *request;
  if (request->index_out != NULL) {
    const int64_t cells = ck_view_count(request->index_out);
    host.index = CK_TAKE_HOST(scope, int32_t, cells);
    host.distances = request->distances_out == NULL ? NULL : CK_TAKE_HOST(scope, double, cells);
    CK_TRY(ck_scope_check(scope));
  }
  double mark = ck_seconds();
  CK_TRY(ck_search_tiles(team, &host, &profile->examined));
  if (request->index_out != NULL)
    CK_TRY(ck_array_put(scope, host.index, CK_CELL_INTEGER, request->index_out));
  if (request->distances_out != NULL)
    CK_TRY(ck_array_put(scope, host.distances, CK_CELL_DOUBLE, request->distances_out));
  return ck_end_phase(&team->home, &mark, &profile->search);
}

static ck_status search_at_home(ck_scope *scope, const ck_data *data, const ck_neighbours *request,
                                ck_search_profile *profile) {
  ck_quest quest = {0};
  CK_TRY(ck_run_quest(scope, data, request, &quest, profile));
  double mark = ck_seconds();
  CK_TRY(deliver(scope, data, &quest, request));
  return ck_end_phase(data, &mark, &profile->download);
}

static ck_status find(ck_team *team, const ck_needs *needs, const ck_neighbours *request,
                      ck_search_profile *profile) {
  double mark = ck_seconds();
  CK_TRY(ck_team_load(team, needs, NULL, 0));
  CK_TRY(ck_end_phase(&team->home, &mark, &profile->upload));
  ck_scope scope = ck_scope_open(team->reader);
  return ck_scope_close(&scope, team->only.at_home
                                    ? search_at_home(&scope, &team->only.data, request, profile)
                                    : search_shards(&scope, team, request, profile));
}

ck_status ck_find_neighbours(const ck_engine *engine, const ck_input *input,
                             const ck_neighbours *request, ck_search_profile *profile,
                             ck_error *error) {
  // Among shards a sample finds itself too, and is struck out afterwards.
  const ck_needs needs = {.neighbours = request->k + (input->source->rows == request->samples),
                          .samples = request->samples};
  ck_team team;
  *profile = (ck_search_profile){0};
  ck_status status = ck_team_open(&team, engine, input, &needs, error);
  if (status == CK_OK)
    status = find(&team, &needs, request, profile);
  return ck_team_close(&team, &profile->holding, status);
}
