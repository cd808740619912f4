// A search for neighbours as back ends see it, and the steps that they share: the test that skips a
// cluster, and the heap of a query's nearest.
#ifndef CK_CORE_MATH_KNN_ARGS_H
#define CK_CORE_MATH_KNN_ARGS_H

#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"

#include <math.h>

// The filter is aimed at the samples, in the order of their clusters. A span lists queries in that
// order too, by their rows in the matrix.
typedef struct {
  int32_t k;
  int64_t first_query; // 0 if the queries are the samples
  int64_t queries;

  int32_t clusters;
  const double *centres;
  const int32_t *starts;   // cluster c has the positions from starts[c] to starts[c + 1]
  const ck_pair *farthest; // each cluster's farthest sample
  const int32_t *labels;   // of every row
  const double *offsets;   // its reference distance to its centre

  int32_t *index;    // queries x k, by column, from 1
  double *distances; // NULL, or likewise: unsquared, times 2^shift
  int32_t shift;
  bool squared;      // leaves the distances as reference distances instead
  int64_t *examined; // counts pairs of a query and a sample
} ck_knn_args;

// The triangle inequality: whether a reference distance is beyond `radius`, a sum of unsquared
// ones. The margins cover their rounding, and what underflows in their squares.
CK_SHARED bool ck_beyond(double distance, double radius) {
  const double safe = radius * (1 + 0x1p-28) + 0x1p-500;
  return distance > safe * safe;
}

CK_SHARED double ck_radius(const ck_knn_args *knn, int32_t cluster) {
  return sqrt(knn->farthest[cluster].distance);
}

// The clusters in the order home, home + 1, home - 1, and so on, around the ends. Clusters with
// near numbers mostly lie near each other.
CK_SHARED int32_t ck_nth_probe(const ck_knn_args *knn, int32_t start, int32_t n) {
  const int32_t cluster = n % 2 == 1 ? start + (n + 1) / 2 : start - n / 2;
  return cluster < 0 ? cluster + knn->clusters
                     : (cluster < knn->clusters ? cluster : cluster - knn->clusters);
}

// Sets the neighbour of one rank for the query in `row`.
CK_SHARED void ck_write_neighbour(const ck_knn_args *knn, int64_t row, int64_t rank, ck_pair pair) {
  const int64_t cell = rank * knn->queries + row - knn->first_query;
  knn->index[cell] = pair.id + 1;
  if (knn->distances != NULL)
    knn->distances[cell] = knn->squared ? pair.distance : ck_scale(sqrt(pair.distance), knn->shift);
}

// Empties a heap into the result, last first.
CK_SHARED void ck_write_heap(const ck_knn_args *knn, int64_t row, ck_pair *heap) {
  for (int32_t rank = knn->k - 1; rank >= 0; rank--) {
    ck_write_neighbour(knn, row, rank, heap[0]);
    ck_heap_replace(heap, rank, heap[rank]);
  }
}

#endif
