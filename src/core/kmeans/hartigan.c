// A round of single moves. The shards find the rows that gain by a move or nearly do, each with its
// best other cluster. Those few rows come to the host, which goes through them in the order of
// their numbers, again and again, and updates two means after each move. This is the quick-transfer
// stage of Hartigan and Wong (1979). It is sequential, so its result is the same on every back end.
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
#include "core/shard/memory_plan.h"
#include "core/shard/task.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The most times that a round goes through its rows.
enum { MAX_SCANS = 64 };

// The margin adapts within these limits, so that about as many rows are found as a round takes.
#define MIN_MARGIN 0x1p-20
#define MAX_MARGIN 0x1p-1

// The candidates and the clusters, on the host.
typedef struct {
  int64_t columns;
  int64_t count;
  ck_move *moves; // by row
  double *rows;
  double *weights;
  double *centres;
  double *cluster_weights;
  double *peak_weights; // the most that each cluster has weighed in this round
  // Steps count the candidates examined. A candidate needs no second look unless one of its two
  // clusters has changed since the first.
  int64_t *changed_at;
} transfer;

// Four partial sums, which a compiler can keep in a vector. Their order is fixed.
static double squared_distance(const double *row, const double *centre, int64_t columns) {
  double sums[4] = {0};
  int64_t j = 0;
  for (; j + 4 <= columns; j += 4)
    for (int i = 0; i < 4; i++)
      sums[i] += (row[j + i] - centre[j + i]) * (row[j + i] - centre[j + i]);
  for (; j < columns; j++)
    sums[0] += (row[j] - centre[j]) * (row[j] - centre[j]);
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

// Adds a row to a cluster, or with a negative weight removes it.
static void add_row(const transfer *state, int32_t cluster, const double *row, double weight) {
  double *centre = state->centres + cluster * state->columns;
  state->cluster_weights[cluster] += weight;
  state->peak_weights[cluster] =
      fmax(state->peak_weights[cluster], state->cluster_weights[cluster]);
  const double share = weight / state->cluster_weights[cluster];
  for (int64_t j = 0; j < state->columns; j++)
    centre[j] += (row[j] - centre[j]) * share;
}

// A bound on what the rounding of a mean can change in a row's squared distance to it. That is
// 2^-52 |x - c| |c| in each column, and four times as much is allowed. For data far from the origin
// it exceeds CK_MIN_MOVE_GAIN, and without it a tie would look like a gain in both directions.
static double rounding_error(const double *row, const double *centre, int64_t columns) {
  double sum = 0;
  for (int64_t j = 0; j < columns; j++)
    sum += fabs((row[j] - centre[j]) * centre[j]);
  return 0x1p-50 * sum;
}

static bool try_move(const transfer *state, int64_t candidate) {
  ck_move *move = &state->moves[candidate];
  const int32_t from = move->from;
  const int32_t to = move->to;
  const int64_t columns = state->columns;
  const double *row = state->rows + candidate * columns;
  const double weight = state->weights[candidate];
  // The rounding errors in a cluster's weight are relative to its peak.
  if (state->cluster_weights[from] - weight <= CK_MIN_REST_SHARE * state->peak_weights[from])
    return false;
  const double *own = state->centres + from * columns;
  const double *other = state->centres + to * columns;
  const double own_weight = state->cluster_weights[from];
  const double saving = ck_removal_saving(squared_distance(row, own, columns), weight, own_weight);
  const double cost =
      ck_addition_cost(squared_distance(row, other, columns), weight, state->cluster_weights[to]);
  if (saving == 0 || !ck_move_gains(cost / saving))
    return false;
  if (saving - cost <= ck_removal_saving(rounding_error(row, own, columns), weight, own_weight) +
                           rounding_error(row, other, columns))
    return false;
  add_row(state, from, row, -weight);
  add_row(state, to, row, weight);
  move->from = to;
  move->to = from;
  return true;
}

static ck_status scan_candidates(const ck_dataset *data, const transfer *state, bool *moved) {
  int64_t step = 0;
  bool again = true;
  for (int32_t scan = 0; again && scan < MAX_SCANS; scan++) {
    CK_TRY(ck_poll(data));
    again = false;
    for (int64_t i = 0; i < state->count; i++, step++) {
      int64_t *from = &state->changed_at[state->moves[i].from];
      int64_t *to = &state->changed_at[state->moves[i].to];
      if (ck_max(*from, *to) > step - state->count && try_move(state, i)) {
        *from = *to = step;
        again = *moved = true;
      }
    }
  }
  return CK_OK;
}

static int by_row(const void *left, const void *right) {
  const int32_t a = ((const ck_move *)left)->row;
  const int32_t b = ((const ck_move *)right)->row;
  return (a > b) - (a < b);
}

static ck_status fetch_candidates(ck_scope *scope, const ck_model *model, const ck_move *found,
                                  int32_t weight_shift, transfer *state) {
  const ck_dataset *data = model->data;
  const double *weights = model->shards->input->weights;
  const int64_t cells = state->count * state->columns;
  double *at_root = CK_ALLOC(scope, double, cells);
  int32_t *rows = CK_ALLOC_HOST(scope, int32_t, state->count);
  state->moves = CK_ALLOC_HOST(scope, ck_move, state->count);
  state->rows = CK_ALLOC_HOST(scope, double, cells);
  state->weights = CK_ALLOC_HOST(scope, double, state->count);
  CK_TRY(ck_scope_check(scope));
  memcpy(state->moves, found, (size_t)CK_BYTES(found, state->count));
  qsort(state->moves, (size_t)state->count, sizeof *state->moves, by_row);
  for (int64_t i = 0; i < state->count; i++) {
    rows[i] = state->moves[i].row;
    state->weights[i] = ck_scale(weights == NULL ? 1 : weights[rows[i]], weight_shift);
  }
  CK_TRY(ck_gather_rows(model->shards, rows, state->count, at_root));
  return ck_download(data, state->rows, at_root, CK_BYTES(at_root, cells));
}

static ck_status run_round(ck_scope *scope, const ck_model *model, double *margin, bool *moved) {
  const ck_dataset *data = model->data;
  const int32_t k = model->k;
  const int32_t weight_shift = -data->weight_range.high;
  transfer state = {.columns = data->matrix.columns};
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
  CK_TRY(ck_find_moves(model->shards, search, &found, &state.count));
  if (state.count == 0 || !ck_move_gains(found[0].ratio))
    return CK_OK;
  *margin = state.count < search.capacity ? fmin(2 * *margin, MAX_MARGIN)
                                          : fmax(found[state.count - 1].ratio - 1, MIN_MARGIN);

  const int64_t cells = k * state.columns;
  state.centres = CK_ALLOC_HOST(scope, double, cells);
  state.changed_at = ck_arena_zeros(&scope->host, k, sizeof *state.changed_at);
  CK_TRY(fetch_candidates(scope, model, found, weight_shift, &state));
  CK_TRY(ck_download(data, state.centres, model->centres, CK_BYTES(state.centres, cells)));
  CK_TRY(scan_candidates(data, &state, moved));
  return ck_upload(data, model->centres, state.centres, CK_BYTES(state.centres, cells));
}

ck_status ck_move_single_rows(const ck_model *model, double *margin, bool *moved) {
  ck_scope scope = ck_scope_open(model->data->backend);
  *moved = false;
  return ck_scope_close(&scope, run_round(&scope, model, margin, moved));
}
