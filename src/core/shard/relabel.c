// Labels a resident shard again after a few empty clusters have been relocated. No row had their
// labels and no other centre has moved, so a row can change only if it is at least as near to a
// relocated centre as to its own. A range search finds those rows.
#include "core/shard/relabel.h"

#include "core/array/array.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/data/view.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "core/math/topk.h"
#include "core/shard/window.h"

// This saves time only with at least MIN_CENTRES centres, and if the relocated centres and the rows
// near them are each at most one in FEWER.
enum { FEWER = 8, MIN_CENTRES = 128 };

static ck_view vector_view(void *cells, ck_dtype type, int64_t count) {
  return (ck_view){.data = cells, .type = type, .rank = 1, .dim = {count}, .stride = {1}};
}

// The limits lie just above the rows' distances, so that ties are found too.
static ck_status find_near(ck_scope *scope, const ck_task_context *context,
                           const int32_t *relocated, int32_t count, ck_pairs near, int64_t *found) {
  const ck_dataset *data = context->data;
  const int64_t rows = data->matrix.rows;
  const ck_matrix centres = ck_doubles(context->centres, context->k, data->matrix.columns);
  double *moved = CK_ALLOC(scope, double, (int64_t)count * data->matrix.columns);
  const ck_view limits = vector_view(CK_ALLOC(scope, double, rows), CK_DTYPE_DOUBLE, rows);
  CK_TRY(ck_scope_check(scope));
  const ck_view distances = vector_view(data->distances, CK_DTYPE_DOUBLE, rows);
  const ck_view factor = ck_view_constant(1 + 0x1p-50);
  const ck_view tiny = ck_view_constant(0x1p-1022);
  CK_TRY(ck_array_map(scope, CK_OP_MULTIPLY, &distances, &factor, &limits));
  CK_TRY(ck_array_map(scope, CK_OP_ADD, &limits, &tiny, &limits));
  CK_TRY(ck_gather(data, centres, relocated, count, moved));
  return ck_range_search(data, context->span, moved, count, limits.data, near, found);
}

static ck_status assign_rows(ck_scope *scope, const ck_task_context *context, const ck_pair *pairs,
                             int64_t found) {
  const ck_dataset *data = context->data;
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, found);
  int64_t *offsets = CK_ALLOC_HOST(scope, int64_t, found);
  int32_t *list = CK_ALLOC(scope, int32_t, 2 * found);
  uint64_t *seen = ck_arena_zeros(&scope->host, ck_ceil_div(data->matrix.rows, 64), sizeof *seen);
  CK_TRY(ck_scope_check(scope));
  int64_t count = 0;
  for (int64_t i = 0; i < found; i++) {
    const int32_t row = pairs[i].query;
    const uint64_t bit = (uint64_t)1 << row % 64;
    if ((seen[row / 64] & bit) == 0) {
      rows[count] = row;
      offsets[count++] = row;
    }
    seen[row / 64] |= bit;
  }
  const ck_view labels = vector_view(list + count, CK_DTYPE_INTEGER, count);
  const ck_view nearest = vector_view(data->nearest, CK_DTYPE_INTEGER, data->matrix.rows);
  const ck_selection changed = {
      vector_view(nearest.data, nearest.type, count), {offsets}, &nearest};
  CK_TRY(ck_upload(data, list, rows, CK_BYTES(rows, count)));
  CK_TRY(ck_assign(data, (ck_span){0, count, list}, context->centres, context->k, labels.data));
  return ck_array_scatter(scope, &labels, &changed);
}

static ck_status relabel(ck_scope *scope, const ck_task_context *context, const int32_t *relocated,
                         int32_t count, bool *done) {
  const int64_t capacity = ck_ceil_div(context->data->matrix.rows, FEWER);
  const ck_pairs near = {CK_ALLOC(scope, ck_pair, capacity), CK_ALLOC(scope, int64_t, 1), capacity};
  int64_t found = 0;
  CK_TRY(find_near(scope, context, relocated, count, near, &found));
  if (found > capacity)
    return CK_OK;
  ck_pair *pairs = CK_ALLOC_HOST(scope, ck_pair, found);
  CK_TRY(ck_scope_check(scope));
  if (found > 0) {
    CK_TRY(ck_download(context->data, pairs, near.pairs, CK_BYTES(pairs, found)));
    CK_TRY(assign_rows(scope, context, pairs, found));
  }
  *done = true;
  return CK_OK;
}

// It does not apply with weights, since a row of weight 0 may have the label of an empty cluster.
// Nor does it with Yinyang bounds, which must see every move of a centre.
ck_status ck_relabel(const ck_task_context *context, const int32_t *relocated, int32_t count,
                     bool *done) {
  *done = false;
  if (count == 0 || context->k < MIN_CENTRES || count > context->k / FEWER ||
      context->data->weighted || context->shard->yinyang.active)
    return CK_OK;
  ck_scope scope = ck_scope_open(context->data->backend);
  const ck_status status = ck_scope_close(&scope, relabel(&scope, context, relocated, count, done));
  return status == CK_ERROR_MEMORY ? CK_OK : status;
}
