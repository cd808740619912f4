// The quick-transfer stage of Hartigan and Wong (1979). It goes through a round's candidates in the
// order of their rows, again and again, and updates two means after each move.
//
// A team (math/team.h) judges as many candidates at once as it has threads. It makes the first move
// that gains, and judges again the later candidates of those two clusters. So the result is that of
// a single thread, on every back end.
#ifndef CK_CORE_MATH_TRANSFER_H
#define CK_CORE_MATH_TRANSFER_H

#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/team.h"

#include <math.h>

// The most times that a round goes through its candidates.
enum { CK_MAX_SCANS = 64 };

typedef struct {
  int32_t columns;
  int32_t count;
  ck_move *moves;     // the candidates, by row
  const double *rows; // all rows, or if `gathered` only those of the candidates
  bool gathered;
  const double *weights; // of all rows, or NULL for all 1
  int32_t weight_shift;  // the power of two by which they are scaled
  double *centres;
  int32_t stride; // from one centre to the next
  double *cluster_weights;
  double *peak_weights; // the most that each cluster has weighed in this round
  // For each cluster, how many candidates had been examined when it last changed, or 0 if it has
  // not. A candidate needs no second look unless one of its two clusters has changed since the
  // first.
  int64_t *changed_at;
} ck_transfer;

// Four partial sums, which a compiler can keep in a vector. Their order is fixed.
CK_SHARED double ck_transfer_distance(const double *row, const double *centre, int32_t columns) {
  double sums[4] = {0};
  int32_t j = 0;
  for (; j + 4 <= columns; j += 4)
    for (int32_t i = 0; i < 4; i++)
      sums[i] += (row[j + i] - centre[j + i]) * (row[j + i] - centre[j + i]);
  for (; j < columns; j++)
    sums[0] += (row[j] - centre[j]) * (row[j] - centre[j]);
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

// A bound on what the rounding of a mean can change in a row's squared distance to it. That is
// 2^-52 |x - c| |c| in each column, and four times as much is allowed. For data far from the origin
// it exceeds CK_MIN_MOVE_GAIN, and without it a tie would look like a gain in both directions.
CK_SHARED double ck_mean_rounding(const double *row, const double *centre, int32_t columns) {
  double sum = 0;
  for (int32_t j = 0; j < columns; j++)
    sum += fabs((row[j] - centre[j]) * centre[j]);
  return 0x1p-50 * sum;
}

CK_SHARED const double *ck_candidate_row(const ck_transfer *state, int32_t candidate, int32_t row) {
  return state->rows + (int64_t)(state->gathered ? candidate : row) * state->columns;
}

CK_SHARED double ck_candidate_weight(const ck_transfer *state, int32_t row) {
  return ck_scale(state->weights == NULL ? 1 : state->weights[row], state->weight_shift);
}

CK_SHARED bool ck_candidate_gains(const ck_transfer *state, int32_t candidate, ck_move move) {
  const int32_t columns = state->columns;
  const double *row = ck_candidate_row(state, candidate, move.row);
  const double weight = ck_candidate_weight(state, move.row);
  const double own_weight = state->cluster_weights[move.from];
  // The rounding errors in a cluster's weight are relative to its peak.
  if (own_weight - weight <= CK_MIN_REST_SHARE * state->peak_weights[move.from])
    return false;
  const double *own = state->centres + (int64_t)move.from * state->stride;
  const double *other = state->centres + (int64_t)move.to * state->stride;
  const double saving =
      ck_removal_saving(ck_transfer_distance(row, own, columns), weight, own_weight);
  const double cost = ck_addition_cost(ck_transfer_distance(row, other, columns), weight,
                                       state->cluster_weights[move.to]);
  if (cost >= saving || !ck_move_gains(cost / saving))
    return false;
  return saving - cost >
         ck_removal_saving(ck_mean_rounding(row, own, columns), weight, own_weight) +
             ck_mean_rounding(row, other, columns);
}

// Moves a candidate to its other cluster, and returns the move. Its next move would be back.
CK_SHARED ck_move ck_make_move(const ck_transfer *state, int32_t candidate, int64_t examined) {
  const ck_move move = state->moves[candidate];
  const double *row = ck_candidate_row(state, candidate, move.row);
  const double weight = ck_candidate_weight(state, move.row);
  const double from_weight = state->cluster_weights[move.from] - weight;
  const double to_weight = state->cluster_weights[move.to] + weight;
  if (ck_team_rank() < state->columns) {
    double *from = state->centres + (int64_t)move.from * state->stride;
    double *to = state->centres + (int64_t)move.to * state->stride;
    const double from_share = -weight / from_weight;
    const double to_share = weight / to_weight;
    CK_TEAM_FOR(j, state->columns) {
      from[j] += (row[j] - from[j]) * from_share;
      to[j] += (row[j] - to[j]) * to_share;
    }
  }
  ck_team_wait();
  if (ck_is_first_thread()) {
    state->cluster_weights[move.from] = from_weight;
    state->cluster_weights[move.to] = to_weight;
    state->peak_weights[move.to] = fmax(state->peak_weights[move.to], to_weight);
    state->changed_at[move.from] = state->changed_at[move.to] = examined;
    state->moves[candidate].from = move.to;
    state->moves[candidate].to = move.from;
  }
  ck_team_wait();
  return move;
}

// Goes through the candidates once, and returns whether any moved. `scan` counts from 0.
CK_SHARED bool ck_transfer_scan(const ck_transfer *state, int32_t scan) {
  const int32_t count = state->count;
  const int64_t before = (int64_t)scan * count + 1;
  bool moved = false;
  for (int32_t first = 0; first < count; first += ck_team_size()) {
    const int32_t i = first + ck_team_rank();
    const ck_move own = state->moves[i < count ? i : 0];
    bool looks = i < count && ck_max(state->changed_at[own.from], state->changed_at[own.to]) >
                                  before + i - count;
    looks = looks || (scan == 0 && i < count);
    for (bool gains = false;;) {
      gains = looks ? ck_candidate_gains(state, i, own) : gains;
      const int32_t chosen = first + ck_team_first(gains);
      if (chosen < first)
        break;
      const ck_move made = ck_make_move(state, chosen, before + chosen);
      moved = true;
      gains = gains && i > chosen;
      looks = i > chosen && i < count &&
              (own.from == made.from || own.from == made.to || own.to == made.from ||
               own.to == made.to);
    }
  }
  return moved;
}

#endif
