// Runs a back end's operations over all rows, block by block, and polls for an interrupt.
#include "core/local/dataset.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"

ck_blocks ck_blocks_of(const ck_dataset *data, ck_span span, int32_t k) {
  return (ck_blocks){.span = {span.first, 0, span.list},
                     .end = span.first + span.count,
                     .step = data->ops->matrix.block_rows(data->backend, &data->matrix, k)};
}

bool ck_next_block(ck_blocks *blocks) {
  blocks->span.first += blocks->span.count;
  blocks->span.count = ck_min(blocks->step, blocks->end - blocks->span.first);
  return blocks->span.count > 0;
}

ck_status ck_poll(const ck_dataset *data) {
  return ck_poll_hooks(data->backend->hooks, data->backend->error);
}

ck_span ck_all_rows(const ck_dataset *data) {
  return (ck_span){0, data->matrix.rows, NULL};
}

ck_matrix ck_distances_of(const ck_dataset *data) {
  return ck_doubles(data->distances, data->matrix.rows, 1);
}

ck_status ck_upload(const ck_dataset *data, void *to, const void *host, int64_t bytes) {
  return data->ops->memory.upload(data->backend, to, host, bytes);
}

ck_status ck_download(const ck_dataset *data, void *host, const void *from, int64_t bytes) {
  return data->ops->memory.download(data->backend, host, from, bytes);
}

ck_status ck_end_phase(const ck_dataset *data, double *mark, double *phase) {
  CK_TRY(data->ops->synchronize(data->backend));
  const double now = ck_seconds();
  *phase += now - *mark;
  *mark = now;
  return CK_OK;
}

static ck_status column_ranges(ck_scope *scope, const ck_dataset *data, ck_matrix matrix,
                               ck_range *ranges) {
  ck_range *found = CK_ALLOC(scope, ck_range, matrix.columns);
  CK_TRY(ck_scope_check(scope));
  for (int32_t j = 0; j < matrix.columns; j++)
    ranges[j] = ck_range_empty();
  CK_TRY(ck_upload(data, found, ranges, CK_BYTES(ranges, matrix.columns)));
  CK_FOR_BLOCKS(data, ck_all_rows(data), 0,
                data->ops->matrix.column_ranges(data->backend, matrix, block.span, found))
  return ck_download(data, ranges, found, CK_BYTES(ranges, matrix.columns));
}

ck_status ck_column_ranges(const ck_dataset *data, ck_matrix matrix, ck_range *ranges) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, column_ranges(&scope, data, matrix, ranges));
}

ck_status ck_rescale_rows(const ck_dataset *data) {
  CK_FOR_BLOCKS(data, ck_all_rows(data), 0,
                data->ops->matrix.rescale(data->backend, data->matrix, block.span, data->shift))
  return CK_OK;
}

double *ck_alloc_scratch_rows(ck_scope *scope, int64_t columns) {
  return CK_ALLOC_HOST(scope, double, (columns * CK_SCRATCH_ROWS) * scope->backend->threads);
}

ck_matrix ck_alloc_matrix(ck_scope *scope, int64_t rows, int32_t columns, ck_dtype type) {
  ck_matrix matrix = {.rows = rows, .columns = columns, .type = type};
  matrix.cells = ck_scope_alloc(scope, rows * columns, (size_t)ck_dtype_size(type));
  if (ck_is_narrow(&matrix))
    matrix.scratch = ck_alloc_scratch_rows(scope, columns);
  else
    matrix.values = matrix.cells;
  return matrix;
}

static ck_status gather(ck_scope *scope, const ck_dataset *data, ck_matrix matrix,
                        const int32_t *rows, int64_t count, double *to) {
  int32_t *list = CK_ALLOC(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(data, list, rows, CK_BYTES(rows, count)));
  return data->ops->matrix.gather(data->backend, matrix, (ck_span){0, count, list}, to);
}

ck_status ck_gather(const ck_dataset *data, ck_matrix matrix, const int32_t *rows, int64_t count,
                    double *to) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, gather(&scope, data, matrix, rows, count, to));
}

// One row from each of `count` equal ranges, at a random place in it, since data is often periodic.
void ck_sample_rows(int64_t all, int64_t count, uint64_t salt, int32_t *rows) {
  for (int64_t i = 0; i < count; i++) {
    const int64_t first = all * i / count;
    const uint64_t stretch = (uint64_t)(all * (i + 1) / count - first);
    rows[i] = (int32_t)(first + (int64_t)(ck_mix(salt + (uint64_t)i) % stretch));
  }
}

ck_range ck_range_union(const ck_range *ranges, int32_t count) {
  ck_range range = ck_range_empty();
  for (int32_t j = 0; j < count; j++)
    range = ck_range_join(range, ranges[j]);
  return range;
}

ck_status ck_accumulate(const ck_dataset *data, ck_update_args update, ck_cluster_sums sums) {
  CK_FOR_BLOCKS(data, ((ck_span){0, update.matrix.rows, NULL}), 1,
                data->ops->kmeans.accumulate(data->backend, update, block.span, sums))
  return CK_OK;
}

ck_status ck_paired_distances(const ck_dataset *data, const double *centres, const int32_t *labels,
                              bool keep_minimum) {
  const ck_paired_args paired = {data->matrix, centres, labels, data->distances, keep_minimum};
  CK_FOR_BLOCKS(data, ck_all_rows(data), 0,
                data->ops->kmeans.paired_distances(data->backend, paired, block.span))
  return CK_OK;
}
