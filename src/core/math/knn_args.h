// The arguments of a back end's search, and the steps that all back ends share: skipping a cluster,
// ordering the clusters, setting the filter's limit, and writing the result.
#ifndef CK_CORE_MATH_KNN_ARGS_H
#define CK_CORE_MATH_KNN_ARGS_H

#include "core/base/base.h"
#include "core/math/dot_bound.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"

#include <math.h>

// A value of `own_offset` that leaves no sample out.
#define CK_NOT_SAMPLES ((int64_t)1 << 40)

// The queries are the filter's rows, and the samples its centres. A search finds each query's k
// nearest samples, or if k is 0 all within a radius.
typedef struct {
  int32_t k;          // at most the number of prepared samples
  double cutoff;      // the radius, as a reference distance
  bool dot;           // whether the reference distance is the negated inner product
  int64_t own_offset; // the query in row r is the sample r + own_offset, which is left out
  double scale;       // of the frame; with `dot`, the product of the queries' and the samples'

  // With no clusters, every sample is examined. Otherwise the samples' positions are in order of
  // cluster, and the span lists the queries in that order too.
  int32_t clusters;
  const double *centres;
  const int32_t *starts;   // cluster c has the positions from starts[c] to starts[c + 1]
  const ck_pair *farthest; // each cluster's farthest sample
  const int32_t *labels;   // each query's cluster
  const double *offsets;   // each query's reference distance to its cluster's centre

  // The k nearest go to `lists` if that is set, and otherwise to `index` and `distances`.
  ck_pair *lists;    // k for each query in turn; the last is ck_no_pair() if too few are left
  int32_t *index;    // a row for each query, by column, counting from 1
  double *distances; // NULL, or of the same shape: see ck_unscaled_distance()
  int64_t stride;    // between their columns
  int32_t shift;     // the rows have been multiplied by 2^shift
  ck_pairs found;    // for a radius
} ck_knn_args;

// What one column adds to a reference distance.
CK_SHARED double ck_term(bool dot, double a, double b) {
  return dot ? -(a * b) : (a - b) * (a - b);
}

// A reference distance in the caller's units, and no longer squared. Under cosine it is a chord.
CK_SHARED double ck_unscaled_distance(bool dot, double distance, int32_t shift) {
  return dot ? ck_scale(ck_scale(distance, -shift), -shift) : ck_scale(sqrt(distance), -shift);
}

CK_SHARED bool ck_is_own_sample(const ck_knn_args *knn, int64_t row, int32_t sample) {
  return sample == row + knn->own_offset;
}

// No sample within this reference distance of a query has a higher score.
CK_SHARED float ck_search_limit(const ck_knn_args *knn, const ck_filter *filter, ck_rounded query,
                                double distance) {
  if (knn->dot)
    return ck_dot_limit(filter, query, distance * knn->scale);
  return ck_score_limit(filter, query, ck_framed_distance(distance, knn->scale));
}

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
  if (knn->lists != NULL) {
    knn->lists[row * knn->k + rank] = pair;
    return;
  }
  const int64_t cell = rank * knn->stride + row;
  knn->index[cell] = pair.id + 1;
  if (knn->distances != NULL)
    knn->distances[cell] = ck_unscaled_distance(knn->dot, pair.distance, knn->shift);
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
