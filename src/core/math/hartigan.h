// Hartigan's rule for moving a single row to another cluster.
//
// Let a row have the weight w and the squared distances d_a and d_b to the means of its own cluster
// and of another, whose weights are W_a and W_b. Both means change when it moves. Removing it
// lowers the inertia by w d_a W_a / (W_a - w), and adding it raises the inertia by w d_b W_b / (W_b
// + w). The functions here leave out the common factor w. The caller scales the weights so that
// their sums cannot overflow.
#ifndef CK_CORE_MATH_HARTIGAN_H
#define CK_CORE_MATH_HARTIGAN_H

#include "core/base/base.h"

#include <float.h>
#include <math.h>

// A move must lower the inertia by more than this share of what removing the row saves. Rounding
// errors could otherwise move a row to and fro between two clusters that are equally good.
#define CK_MIN_MOVE_GAIN 0x1p-42

// A row stays if the rest of its cluster has less than this share of the weight. The mean of that
// rest could not be computed accurately from the cluster's mean.
#define CK_MIN_REST_SHARE 0x1p-26

// A row, its cluster, and the other cluster that it would be cheapest to add it to.
typedef struct {
  double ratio; // the cost of adding it over the saving of removing it; below 1, the move gains
  int32_t row;
  int32_t from;
  int32_t to;
} ck_move;

// 0 for a row that cannot leave its cluster.
CK_SHARED double ck_removal_saving(double distance, double weight, double cluster_weight) {
  const double rest = cluster_weight - weight;
  return weight > 0 && rest > CK_MIN_REST_SHARE * cluster_weight
             ? distance * (cluster_weight / rest)
             : 0;
}

CK_SHARED double ck_addition_cost(double distance, double weight, double cluster_weight) {
  return distance * (cluster_weight / (cluster_weight + weight));
}

CK_SHARED bool ck_move_gains(double ratio) {
  return ratio < 1 - CK_MIN_MOVE_GAIN;
}

// No centre can take a row at a ratio below `max_ratio` unless its reference distance is below
// this. `lightest` is the least weight of their clusters. It allows for the rounding of a ratio.
CK_SHARED double ck_move_limit(double saving, double max_ratio, double weight, double lightest) {
  const double cost = saving * max_ratio * (1 + 0x1p-40);
  return cost == 0 ? 0 : cost / ck_addition_cost(1, weight, lightest) + DBL_MIN;
}

// Keeps the better of a row's best move so far and that to another cluster. Among equal ratios that
// is the lowest cluster, so the order of the calls does not matter.
CK_SHARED void ck_keep_better_move(ck_move *best, int32_t to, double ratio) {
  if (ratio < best->ratio || (ratio == best->ratio && to < best->to)) {
    best->ratio = ratio;
    best->to = to;
  }
}

// The most rows that a round of single moves takes: those of the lowest ratios. They may be copied,
// so their cells are limited.
CK_SHARED int64_t ck_move_capacity(int64_t rows, int64_t columns, int32_t k) {
  enum { MIN_ROWS = 256, SHARE = 8, ROWS_PER_CLUSTER = 16, MAX_CELLS = 1 << 21 };
  const int64_t wanted = ck_max(MIN_ROWS, ck_max(rows / SHARE, ROWS_PER_CLUSTER * (int64_t)k));
  return ck_min(ck_min(wanted, rows), MAX_CELLS / columns);
}

// A round also takes rows whose ratio exceeds 1 by less than a margin, since they may come to gain
// as the means move. This is the first round's.
#define CK_FIRST_MOVE_MARGIN 0x1p-6

// The next round's margin, which adapts so that about as many rows are found as a round takes.
// `highest` is the highest ratio among those that this round took.
CK_SHARED double ck_next_move_margin(double margin, bool was_full, double highest) {
  return was_full ? fmax(highest - 1, 0x1p-20) : fmin(2 * margin, 0x1p-1);
}

// For qsort: the lowest ratio first, and the lowest row among equals.
static inline int ck_compare_moves(const void *left, const void *right) {
  const ck_move *a = (const ck_move *)left;
  const ck_move *b = (const ck_move *)right;
  if (a->ratio != b->ratio)
    return a->ratio < b->ratio ? -1 : 1;
  return (a->row > b->row) - (a->row < b->row);
}

#endif
