// Labels a resident shard again after a few empty clusters have been reseeded. No row was labelled
// with their centres and no other centre has moved, so only the rows that lie at least as near to a
// new centre as to their own can change.
#include "core/shard/shard.h"

#include "core/array/array.h"

#include <stdlib.h>

// It pays among many centres, if the new ones and the rows near them are this many times fewer.
enum { FEWER = 8, LEAST_CENTRES = 128 };

static int by_slot(const void *left, const void *right) {
  const int32_t a = ((const ck_pair *)left)->slot;
  const int32_t b = ((const ck_pair *)right)->slot;
  return (a > b) - (a < b);
}

static ck_view vector_view(void *cells, ck_cell type, int64_t count) {
  return (ck_view){.data = cells, .type = type, .rank = 1, .dim = {count}, .stride = {1}};
}

// The limits lie just above the rows' distances, so that ties are found too.
static ck_status find_near(ck_scope *scope, const ck_visit *visit, int32_t count, ck_pairs near,
                           int64_t *found) {
  const ck_data *data = visit->data;
  const int64_t rows = data->matrix.rows;
  ck_data centres = *data;
  centres.matrix = ck_doubles(visit->centres, visit->task->order.k, data->matrix.columns);
  double *fresh = CK_TAKE(scope, double, (int64_t)count * data->matrix.columns);
  const ck_view limits = vector_view(CK_TAKE(scope, double, rows), CK_CELL_DOUBLE, rows);
  CK_TRY(ck_scope_check(scope));
  const ck_view distances = vector_view(data->distances, CK_CELL_DOUBLE, rows);
  const ck_view factor = ck_view_constant(1 + 0x1p-50);
  const ck_view speck = ck_view_constant(0x1p-1022);
  CK_TRY(ck_array_map(scope, CK_OP_MULTIPLY, &distances, &factor, &limits));
  CK_TRY(ck_array_map(scope, CK_OP_ADD, &limits, &speck, &limits));
  CK_TRY(ck_gather(&centres, visit->task->in, count, fresh));
  return ck_find_below(data, visit->span, fresh, count, limits.data, near, found);
}

static ck_status assign_rows(ck_scope *scope, const ck_visit *visit, ck_pair *pairs,
                             int64_t found) {
  const ck_data *data = visit->data;
  int32_t *rows = CK_TAKE_HOST(scope, int32_t, found);
  int64_t *offsets = CK_TAKE_HOST(scope, int64_t, found);
  int32_t *list = CK_TAKE(scope, int32_t, 2 * found);
  CK_TRY(ck_scope_check(scope));
  qsort(pairs, (size_t)found, sizeof *pairs, by_slot);
  int64_t count = 0;
  for (int64_t i = 0; i < found; i++)
    if (i == 0 || pairs[i].slot != pairs[i - 1].slot) {
      rows[count] = pairs[i].slot;
      offsets[count++] = pairs[i].slot;
    }
  const ck_view labels = vector_view(list + count, CK_CELL_INTEGER, count);
  const ck_view nearest = vector_view(data->nearest, CK_CELL_INTEGER, data->matrix.rows);
  const ck_selection changed = {
      vector_view(nearest.data, nearest.type, count), {offsets}, &nearest};
  CK_TRY(ck_put(data, list, rows, CK_BYTES(rows, count)));
  CK_TRY(ck_assign(data, (ck_span){0, count, list}, visit->centres, visit->task->order.k,
                   labels.data));
  return ck_array_scatter(scope, &labels, &changed);
}

static ck_status relabel(ck_scope *scope, const ck_visit *visit, int32_t count, bool *done) {
  const int64_t room = ck_ceil_div(visit->data->matrix.rows, FEWER);
  const ck_pairs near = {CK_TAKE(scope, ck_pair, room), CK_TAKE(scope, int64_t, 1), room};
  int64_t found = 0;
  CK_TRY(find_near(scope, visit, count, near, &found));
  if (found > room)
    return CK_OK;
  ck_pair *pairs = CK_TAKE_HOST(scope, ck_pair, found);
  CK_TRY(ck_scope_check(scope));
  if (found > 0) {
    CK_TRY(ck_get(visit->data, pairs, near.pairs, CK_BYTES(pairs, found)));
    CK_TRY(assign_rows(scope, visit, pairs, found));
  }
  *done = true;
  return CK_OK;
}

// A row without weight may have the label of an empty cluster, and bounds must see every move.
ck_status ck_relabel(const ck_visit *visit, bool *done) {
  const ck_order *order = &visit->task->order;
  const int32_t count = (int32_t)(order->in_bytes / (int64_t)sizeof(int32_t));
  *done = false;
  if (count == 0 || order->k < LEAST_CENTRES || count > order->k / FEWER || visit->data->weighted ||
      visit->shard->pruner.active)
    return CK_OK;
  ck_scope scope = ck_scope_open(visit->data->backend);
  const ck_status status = ck_scope_close(&scope, relabel(&scope, visit, count, done));
  return status == CK_ERROR_MEMORY ? CK_OK : status;
}
