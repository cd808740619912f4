// A round of single moves. The shards find the rows that gain by a move or nearly do, each with its
// best other cluster. Those few rows come to the host, which moves them as math/transfer.h says.
#include "core/kmeans/hartigan.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/transfer.h"
#include "core/shard/task.h"

#include <stdlib.h>
#include <string.h>

static ck_status scan_candidates(const ck_dataset *data, const ck_transfer *state, bool *moved) {
  bool again = true;
  for (int32_t scan = 0; again && scan < CK_MAX_SCANS; scan++) {
    CK_TRY(ck_poll(data));
    again = ck_transfer_scan(state, scan);
    *moved = *moved || again;
  }
  return CK_OK;
}

static int by_row(const void *left, const void *right) {
  const int32_t a = ((const ck_move *)left)->row;
  const int32_t b = ((const ck_move *)right)->row;
  return (a > b) - (a < b);
}

static ck_status fetch_candidates(ck_scope *scope, const ck_model *model, const ck_move *found,
                                  ck_transfer *state) {
  const ck_dataset *data = model->data;
  const int64_t cells = (int64_t)state->count * state->columns;
  double *at_root = CK_ALLOC(scope, double, cells);
  double *on_host = CK_ALLOC_HOST(scope, double, cells);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, state->count);
  state->moves = CK_ALLOC_HOST(scope, ck_move, state->count);
  state->rows = on_host;
  CK_TRY(ck_scope_check(scope));
  memcpy(state->moves, found, (size_t)CK_BYTES(found, state->count));
  qsort(state->moves, (size_t)state->count, sizeof *state->moves, by_row);
  for (int32_t i = 0; i < state->count; i++)
    rows[i] = state->moves[i].row;
  CK_TRY(ck_gather_rows(model->shards, rows, state->count, at_root));
  return ck_download(data, on_host, at_root, CK_BYTES(at_root, cells));
}

static ck_status run_round(ck_scope *scope, const ck_model *model, double *margin, bool *moved) {
  const ck_dataset *data = model->data;
  const int32_t k = model->k;
  const int32_t weight_shift = -data->weight_range.high;
  ck_transfer state = {.columns = data->matrix.columns,
                       .stride = data->matrix.columns,
                       .gathered = true,
                       .weights = model->shards->input->weights,
                       .weight_shift = weight_shift};
  state.cluster_weights = CK_ALLOC_HOST(scope, double, k);
  state.peak_weights = CK_ALLOC_HOST(scope, double, k);
  CK_TRY(ck_scope_check(scope));
  for (int32_t c = 0; c < k; c++) {
    const ck_double_double weight = ck_model_weight(model, c);
    state.peak_weights[c] = state.cluster_weights[c] =
        ck_scale(weight.head, weight.exponent + weight_shift);
  }
  const ck_find_moves_task search = {.model = model->number,
                                     .centres = ck_root_centres(model->shards, model->centres, k),
                                     .cluster_weights = state.cluster_weights,
                                     .weight_shift = weight_shift,
                                     .max_ratio = 1 + *margin,
                                     .capacity =
                                         ck_move_capacity(data->matrix.rows, state.columns, k)};
  const ck_move *found = NULL;
  int64_t count = 0;
  CK_TRY(ck_find_moves(model->shards, search, &found, &count));
  if (count == 0 || !ck_move_gains(found[0].ratio))
    return CK_OK;
  *margin = ck_next_move_margin(*margin, count == search.capacity, found[count - 1].ratio);

  const int64_t cells = (int64_t)k * state.columns;
  state.count = (int32_t)count;
  state.centres = CK_ALLOC_HOST(scope, double, cells);
  state.changed_at = ck_arena_zeros(&scope->host, k, sizeof *state.changed_at);
  CK_TRY(fetch_candidates(scope, model, found, &state));
  CK_TRY(ck_download(data, state.centres, model->centres, CK_BYTES(state.centres, cells)));
  CK_TRY(scan_candidates(data, &state, moved));
  return ck_upload(data, model->centres, state.centres, CK_BYTES(state.centres, cells));
}

ck_status ck_move_single_rows(const ck_model *model, double *margin, bool *moved) {
  ck_scope scope = ck_scope_open(model->data->backend);
  *moved = false;
  return ck_scope_close(&scope, run_round(&scope, model, margin, moved));
}
