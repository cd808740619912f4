// Queries are rounded, checked, and normalised or scaled just as the samples were, in a matrix of
// their own.
#include "core/neighbours/queries.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/distributed/collectives.h"
#include "core/distributed/frame.h"
#include "core/distributed/load.h"
#include "core/distributed/shard_set.h"
#include "core/io/load.h"
#include "core/io/nonfinite.h"
#include "core/local/centres.h"
#include "core/local/dataset.h"
#include "core/local/search.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/neighbours/index.h"
#include "core/shard/knn.h"
#include "core/shard/memory_plan.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

// Up to this many cells are checked on the host, which is quicker than waiting for a GPU.
enum { HOST_CELLS = 1 << 14 };

static bool has_array(const ck_source *source) {
  for (int32_t i = 0; i < source->n_parts; i++)
    if (source->parts[i].view != NULL)
      return true;
  return false;
}

static ck_backend *loading_backend(const ck_search *search) {
  const ck_shard_set *shards = &search->index->shards;
  const ck_source *source = search->source;
  const bool is_large = shards->shares_root && source->rows * source->columns > HOST_CELLS;
  return is_large || has_array(source) ? shards->reader : search->index->host;
}

// Queries take the place of the rows in k-means, so the same density decides.
static bool compresses(const ck_search *search) {
  const ck_shard_set *shards = &search->index->shards;
  const ck_workload one_centre = {.k = 1};
  return shards->compresses && ck_compresses(shards->reader, search->source, &one_centre);
}

static ck_status load(ck_scope *scope, const ck_source *source, ck_dtype type, bool compressed,
                      ck_matrix *matrix) {
  ck_backend *backend = scope->backend;
  if (compressed)
    return backend->ops->matrix.compress(backend, scope, source, type, matrix);
  *matrix = ck_alloc_matrix(scope, source->rows, source->columns, type);
  CK_TRY(ck_scope_check(scope));
  return ck_load_rows(backend, source, *matrix);
}

static ck_status normalise(ck_scope *scope, const ck_source *source, ck_dataset *data) {
  int32_t zero_row = INT32_MAX;
  if (ck_is_narrow(&data->matrix))
    data->matrix.lengths = CK_ALLOC(scope, double, source->rows);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_normalise_rows(data, data->matrix, &zero_row));
  return zero_row == INT32_MAX ? CK_OK
                               : ck_fail_zero_vector(scope->backend->error, CK_DATA_ZERO_ROW,
                                                     ck_source_original_row(source, zero_row));
}

// Loads some queries into the scope's back end, and gives their range of bits before scaling.
static ck_status load_checked(ck_scope *scope, ck_search *search, ck_span rows, ck_dataset *data,
                              ck_range *range) {
  const ck_shard_set *shards = &search->index->shards;
  const ck_source source = ck_source_slice(search->source, rows.first, rows.count);
  const ck_dtype precision = shards->input->precision;
  *data = (ck_dataset){
      .backend = scope->backend, .ops = scope->backend->ops, .shift = shards->root.shift};
  ck_range *ranges = CK_ALLOC_HOST(scope, ck_range, source.columns);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(load(scope, &source, precision, compresses(search), &data->matrix));
  CK_TRY(ck_column_ranges(data, data->matrix, ranges));
  *range = ck_range_union(ranges, source.columns);
  if (range->high > CK_FINITE_HIGH)
    return ck_fail_nonfinite(scope->backend, &source, precision);
  if (shards->root.metric == CK_METRIC_COSINE)
    return normalise(scope, &source, data);
  search->range = ck_range_join(search->range, *range);
  search->needs_rescaling =
      search->params->queries != NULL &&
      ck_shift_for(shards->root.metric, shards->range, search->range) != data->shift;
  return data->shift == 0 || search->needs_rescaling ? CK_OK : ck_rescale_rows(data);
}

static ck_status load_queries(ck_scope *scope, ck_search *search, ck_span rows, ck_dataset *data,
                              ck_range *range) {
  const ck_status status = load_checked(scope, search, rows, data, range);
  scope->backend->error->in_queries = status != CK_OK;
  return status;
}

// Gives loaded queries as doubles in the root's back end, whose scope is `scope`.
static ck_status move_to_root(ck_scope *scope, ck_scope *loaded, const ck_shard_set *shards,
                              const ck_dataset *data, ck_matrix *queries) {
  const ck_span all = ck_all_rows(data);
  const int32_t columns = data->matrix.columns;
  const int64_t cells = all.count * columns;
  *queries = data->matrix;
  if (queries->values == NULL) {
    *queries = ck_doubles(CK_ALLOC(loaded, double, cells), all.count, columns);
    CK_TRY(ck_scope_check(loaded));
    CK_TRY(data->ops->matrix.gather(data->backend, data->matrix, all, queries->values));
  }
  if (shards->shares_root)
    return data->backend == shards->root.backend
               ? CK_OK
               : ck_upload_queries(scope, &shards->single.data, *queries, all, queries);
  if (data->ops->array.on_host)
    return CK_OK;
  const double *on_device = queries->values;
  *queries = ck_doubles(CK_ALLOC_HOST(scope, double, cells), all.count, columns);
  CK_TRY(ck_scope_check(scope));
  return ck_download(data, queries->values, on_device, CK_BYTES(on_device, cells));
}

ck_status ck_end_search_phase(ck_search *search, double *phase) {
  return ck_end_phase(&search->index->shards.root, &search->mark, phase);
}

// Loads a block unless it is all the samples of one resident shard. `loaded` is in the back end
// that loads queries.
static ck_status load_block(ck_scope *scope, ck_scope *loaded, ck_search *search,
                            ck_query_block *block) {
  const ck_shard_set *shards = &search->index->shards;
  const bool are_samples = search->params->queries == NULL;
  block->own_offset = are_samples ? block->rows.first : CK_NOT_SAMPLES;
  block->queries = (ck_queries){.the_samples = are_samples && shards->shares_root &&
                                               block->rows.count == search->source->rows,
                                .scale = shards->root.frame.scale};
  if (block->queries.the_samples)
    return CK_OK;
  ck_dataset data;
  ck_range range = ck_range_empty();
  CK_TRY(load_queries(loaded, search, block->rows, &data, &range));
  if (shards->root.metric == CK_METRIC_DOT)
    block->queries.scale = ck_scale_for_largest(range.high + data.shift);
  return move_to_root(scope, loaded, shards, &data, &block->queries.matrix);
}

static ck_status run_block(ck_scope *scope, ck_scope *loaded, ck_search *search, ck_span rows,
                           ck_query_block_fn function, void *context, bool *stop) {
  ck_query_block block = {.rows = rows};
  CK_TRY(load_block(scope, loaded, search, &block));
  CK_TRY(ck_end_search_phase(search, &search->profile->upload));
  if (search->needs_rescaling)
    return CK_OK;
  ck_shard_set *shards = &search->index->shards;
  if (shards->shares_root && shards->single.cover.data == NULL) {
    CK_TRY(ck_index_build(search->index, search->params->clusters));
    CK_TRY(ck_end_search_phase(search, &search->profile->clustering));
  }
  return function(scope, search, &block, context, stop);
}

// All queries are as many as one block, or else the blocks are nearly equal.
static int64_t block_rows(const ck_search *search) {
  const ck_shard_set *shards = &search->index->shards;
  const ck_source *source = search->source;
  const int32_t k = search->params->k;
  if (shards->shares_root && search->params->queries == NULL &&
      ck_holds_all_neighbours(source->rows, k, shards->single.spare_bytes))
    return source->rows;
  const int64_t most = ck_host_block_queries(compresses(search) ? 1 : source->columns, k,
                                             shards->shares_root ? 0 : shards->count);
  const int64_t fitting = shards->shares_root ? ck_shard_block_queries(&shards->single, k) : most;
  return ck_ceil_div(source->rows, ck_ceil_div(source->rows, ck_min(most, fitting)));
}

// Finds bad cells and the range of all queries, before any time is spent on searching.
static ck_status check_all(ck_scope *loaded, ck_search *search, int64_t step) {
  const int64_t rows = search->source->rows;
  for (int64_t first = 0; first < rows; first += step) {
    const ck_span block = {first, ck_min(step, rows - first), NULL};
    ck_dataset data;
    ck_range range;
    CK_TRY(ck_scope_close(loaded, load_queries(loaded, search, block, &data, &range)));
  }
  return CK_OK;
}

ck_status ck_for_each_query_block(ck_search *search, ck_query_block_fn function, void *context) {
  const int64_t rows = search->source->rows;
  const int64_t step = block_rows(search);
  ck_scope scope = ck_scope_open(search->index->shards.root.backend);
  ck_scope loaded = ck_scope_open(loading_backend(search));
  if (step < rows && search->params->queries != NULL)
    CK_TRY(check_all(&loaded, search, step));
  bool stop = false;
  for (int64_t first = 0; first < rows && !stop && !search->needs_rescaling; first += step) {
    const ck_span block = {first, ck_min(step, rows - first), NULL};
    const ck_status status = run_block(&scope, &loaded, search, block, function, context, &stop);
    CK_TRY(ck_scope_close(&scope, ck_scope_close(&loaded, status)));
  }
  return CK_OK;
}

ck_status ck_broadcast_queries(ck_search *search, const ck_query_block *block, ck_span span,
                               double cutoff, int64_t capacity) {
  ck_shard_set *shards = &search->index->shards;
  const ck_matrix *matrix = &block->queries.matrix;
  ck_knn_task task = {.values = matrix->values,
                      .compressed = ck_is_compressed(matrix),
                      .count = (int32_t)span.count,
                      .scale = block->queries.scale,
                      .k = search->params->k,
                      .cutoff = cutoff,
                      .capacity = capacity};
  if (task.compressed) {
    task.starts = matrix->starts + span.first;
    task.indices = matrix->indices;
    task.cells = task.starts[span.count];
  } else {
    task.values += span.first * matrix->columns;
    task.cells = span.count * matrix->columns;
  }
  CK_TRY(ck_stage_task(shards, (ck_task){.kind = CK_TASK_KNN, .knn = task}));
  for (int32_t i = 0; i < shards->count; i++)
    shards->tasks[i].knn.own_offset = block->own_offset + span.first - shards->starts[i];
  CK_TRY(ck_run_staged_tasks(shards));
  for (int32_t i = 0; i < shards->count; i++)
    search->profile->examined += shards->tasks[i].knn.reply->examined;
  return CK_OK;
}
