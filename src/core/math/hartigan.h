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
static inline double ck_removal_saving(double distance, double weight, double cluster_weight) {
  const double rest = cluster_weight - weight;
  return weight > 0 && rest > CK_MIN_REST_SHARE * cluster_weight
             ? distance * (cluster_weight / rest)
             : 0;
}

static inline double ck_addition_cost(double distance, double weight, double cluster_weight) {
  return distance * (cluster_weight / (cluster_weight + weight));
}

static inline bool ck_move_gains(double ratio) {
  return ratio < 1 - CK_MIN_MOVE_GAIN;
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
