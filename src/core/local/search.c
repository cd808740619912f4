// Prepares the queries, sorts them by cluster, and gives them to the back end span by span.
#include "core/local/search.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/ball_cover.h"
#include "core/local/dataset.h"
#include "core/local/pair_store.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"

// A radius search's list has so many pairs for each query, up to a limit, and is never too short
// for one query. Its first step has up to FIRST_STEP queries.
enum { PAIRS_PER_QUERY = 96, MAX_PAIRS = 1 << 22, FIRST_STEP = 1 << 17 };

typedef struct {
  const ck_ball_cover *cover;
  ck_dataset queries;
  const int32_t *sorted; // NULL, or the queries by cluster
  ck_knn_args args;
  int64_t examined;
} search;

// Searches for up to `most` queries from the end of `span` on, and sets the span to those.
static ck_status search_next_span(search *job, ck_span *span, int64_t most) {
  const ck_dataset *queries = &job->queries;
  const ck_search_ops *ops = &queries->ops->search;
  const int64_t longest = ops->block_queries(queries->backend, job->cover->samples, job->args.k);
  span->first += span->count;
  span->count = ck_min(ck_min(most, longest), queries->matrix.rows - span->first);
  CK_TRY(ck_poll(queries));
  return ops->knn(queries->backend, queries->prepared->rows, job->cover->samples, *span, job->args,
                  &job->examined);
}

static ck_status find_nearest(search *job) {
  for (ck_span span = {0, 0, job->sorted}; span.first + span.count < job->queries.matrix.rows;)
    CK_TRY(search_next_span(job, &span, INT32_MAX));
  return CK_OK;
}

static ck_status find_within(ck_scope *scope, search *job, ck_pair_store *store) {
  const ck_dataset *queries = &job->queries;
  const int64_t rows = queries->matrix.rows;
  const int64_t capacity = ck_max(job->cover->positions, ck_min(PAIRS_PER_QUERY * rows, MAX_PAIRS));
  const ck_pairs found = {CK_ALLOC(scope, ck_pair, capacity), CK_ALLOC(scope, int64_t, 1),
                          capacity};
  CK_TRY(ck_scope_check(scope));
  job->args.found = found;
  int64_t step = FIRST_STEP;
  for (ck_span span = {0, 0, job->sorted};
       span.first + span.count < rows && !ck_pair_store_is_full(store);) {
    const int64_t examined = job->examined;
    int64_t count = 0;
    CK_TRY(queries->ops->memory.fill(queries->backend, found.count, 0, sizeof count));
    CK_TRY(search_next_span(job, &span, step));
    CK_TRY(ck_download(queries, &count, found.count, sizeof count));
    step = ck_next_radius_step(span.count, count, capacity);
    if (count > capacity) {
      job->examined = examined;
      span.count = 0;
      continue;
    }
    ck_pair *pairs = NULL;
    CK_TRY(ck_pair_store_add(store, count, span.count, &pairs, queries->backend->error));
    if (pairs != NULL)
      CK_TRY(ck_download(queries, pairs, found.pairs, CK_BYTES(pairs, count)));
  }
  return CK_OK;
}

static ck_status use_clusters(ck_scope *scope, search *job, bool are_samples) {
  const ck_ball_cover *cover = job->cover;
  ck_dataset *queries = &job->queries;
  job->sorted = cover->sorted;
  if (!are_samples) {
    int32_t *sorted = CK_ALLOC(scope, int32_t, queries->matrix.rows);
    queries->nearest = CK_ALLOC(scope, int32_t, queries->matrix.rows);
    queries->distances = CK_ALLOC(scope, double, queries->matrix.rows);
    CK_TRY(ck_scope_check(scope));
    CK_TRY(ck_ball_cover_sort_queries(cover, queries, sorted));
    job->sorted = sorted;
  }
  job->args.clusters = cover->clusters;
  job->args.centres = cover->centres;
  job->args.starts = cover->starts;
  job->args.farthest = cover->farthest;
  job->args.labels = queries->nearest;
  job->args.offsets = queries->distances;
  return CK_OK;
}

static ck_status run(ck_scope *scope, search *job, bool are_samples, ck_pair_store *store) {
  const ck_dataset *queries = &job->queries;
  const ck_matrix *matrix = &queries->matrix;
  const ck_ball_cover *cover = job->cover;
  CK_TRY(ck_prepare_rows(queries, (ck_planned_fit){.searches = true}));
  const ck_search_shape shape = {matrix->rows, cover->positions, matrix->columns, cover->overlap};
  if (cover->clusters > 0 && queries->ops->search.uses_clusters(queries->backend, shape))
    CK_TRY(use_clusters(scope, job, are_samples));
  return job->args.k > 0 ? find_nearest(job) : find_within(scope, job, store);
}

ck_status ck_search_cover(ck_ball_cover *cover, ck_queries queries, ck_knn_args args,
                          ck_pair_store *store, double *examined) {
  const ck_dataset *samples = cover->data;
  CK_TRY(ck_ball_cover_prepare(cover, args.k));
  ck_prepared prepared = ck_prepared_open(samples->backend);
  search job = {.cover = cover, .queries = *samples, .args = args};
  job.queries.matrix = queries.the_samples ? samples->matrix : queries.matrix;
  job.queries.frame.scale = queries.scale;
  job.queries.prepared = &prepared;
  job.args.dot = samples->metric == CK_METRIC_DOT;
  job.args.scale = samples->frame.scale * (job.args.dot ? queries.scale : 1);
  job.args.shift = samples->shift;
  ck_scope scope = ck_scope_open(samples->backend);
  const ck_status status = run(&scope, &job, queries.the_samples, store);
  *examined += (double)job.examined;
  return ck_scope_close(&scope, ck_prepared_close(&prepared, status));
}

static ck_status expand(ck_scope *scope, ck_matrix *rows) {
  const int64_t columns = rows->columns;
  double *cells = ck_arena_zeros(&scope->host, rows->rows * columns, sizeof *cells);
  CK_TRY(ck_scope_check(scope));
  for (int64_t row = 0; row < rows->rows; row++)
    for (int64_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
      cells[row * columns + rows->indices[i]] = rows->values[i];
  *rows = ck_doubles(cells, rows->rows, rows->columns);
  return CK_OK;
}

ck_status ck_upload_queries(ck_scope *scope, const ck_dataset *samples, ck_matrix host,
                            ck_span span, ck_matrix *queries) {
  *queries = host;
  queries->rows = span.count;
  if (ck_is_compressed(&host))
    queries->starts += span.first;
  else
    *queries = ck_doubles(host.values + span.first * host.columns, span.count, host.columns);
  if (ck_is_compressed(&host) && !ck_is_compressed(&samples->matrix))
    CK_TRY(expand(scope, queries));
  if (samples->ops->array.on_host)
    return CK_OK;
  const int64_t cells = span.count * host.columns;
  double *copy = CK_ALLOC(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(samples, copy, queries->values, CK_BYTES(copy, cells)));
  *queries = ck_doubles(copy, span.count, host.columns);
  return CK_OK;
}
