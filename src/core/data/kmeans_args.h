// The arguments of the back ends' operations for k-means. Pointers are to the back end's memory.
#ifndef CK_CORE_DATA_KMEANS_ARGS_H
#define CK_CORE_DATA_KMEANS_ARGS_H

#include "core/data/matrix.h"
#include "core/math/topk.h"

// Subtracts each row that changed cluster from its old cluster's sums, and adds it to the new
// one's.
typedef struct {
  ck_matrix matrix;
  const double *weights; // NULL for all 1
  int32_t *from;         // old labels, -1 for none, which are then set to `to`; NULL for all -1
  const int32_t *to;     // new labels; NULL for all 0
} ck_update_args;

// Computes the reference distance from each row to the centre that its label names.
typedef struct {
  ck_matrix matrix;
  const double *centres;
  const int32_t *labels; // NULL for all 0
  double *distances;
  bool keep_minimum; // leaves a distance as it is if that is smaller
} ck_paired_args;

// Adds up each row's unsquared distances to the targets of each *segment*, in the targets' order. A
// segment is some consecutive targets.
typedef struct {
  const double *by_column; // the rows
  int64_t rows;
  ck_matrix targets;
  const double *weights; // NULL, or a factor for each target's distance
  const int32_t *ends;   // the target after the last of each segment
  bool angles;           // whether a distance is ck_portable_angle() of its root
  double *totals;        // segment after segment, `rows` apart
} ck_totals_args;

// Finds each cluster's farthest row among those of positive weight. Ties go to the lowest row.
typedef struct {
  int64_t rows;
  const int32_t *labels;
  const double *distances;
  const double *weights; // NULL for all 1
  int32_t k;
  ck_pair *farthest; // `query` is the row; `distance` is 0 if the cluster has no such row
} ck_farthest_args;

#endif
