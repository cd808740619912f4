// The arguments of a back end's search for neighbours, and the steps that all back ends share:
// skipping a cluster, ordering the clusters, and writing the result.
#ifndef CK_CORE_MATH_KNN_ARGS_H
#define CK_CORE_MATH_KNN_ARGS_H

#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"

#include <math.h>

// The samples are the filter's prepared centres, and their positions are in order of cluster. The
// span lists the queries in that order too, by their rows in the matrix.
typedef struct {
  int32_t k;
  int64_t first_query; // its row in the matrix; 0 if the queries are the samples
  int64_t queries;

  int32_t clusters;
  const double *centres;
  const int32_t *starts;   // cluster c has the positions from starts[c] to starts[c + 1]
  const ck_pair *farthest; // each cluster's farthest sample
  const int32_t *labels;   // each row's cluster
  const double *offsets;   // each row's reference distance to its cluster's centre

  int32_t *index;    // the result: queries x k, by column, counting from 1
  double *distances; // NULL, or of the same shape: square roots, times 2^shift
  int32_t shift;
  bool squared;      // writes the reference distances as they are instead
  int64_t *examined; // counts pairs of a query and a sample
} ck_knn_args;

// The test of the triangle inequality: whether the reference distance `distance`, a square, is
// certainly beyond `radius`, a sum of distances that are not squared. The margins cover the
// rounding of those distances, and what underflows in their squares.
CK_SHARED bool ck_beyond(double distance, double radius) {
  const double safe = radius * (1 + 0x1p-28) + 0x1p-500;
  return distance > safe * safe;
}

CK_SHARED double ck_radius(const ck_knn_args *knn, int32_t cluster) {
  return sqrt(knn->farthest[cluster].distance);
}

// The nth cluster to probe, in the order start, start + 1, start - 1, and so on, wrapping around at
// the ends. Clusters with close numbers mostly lie near each other.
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

// Moves pairs from a query's heap of `size` to the result, farthest first, until `keep` are left.
CK_SHARED void ck_drain_heap(const ck_knn_args *knn, int64_t row, ck_pair *heap, int32_t size,
                             int32_t keep) {
  for (int32_t rank = size - 1; rank >= keep; rank--) {
    ck_write_neighbour(knn, row, rank, heap[0]);
    ck_heap_replace(heap, rank, heap[rank]);
  }
}

#endif
