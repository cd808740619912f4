// What the kernels of a search for neighbours share. knn.cuh describes the stages.
#ifndef CK_CUDA_KNN_BATCH_CUH
#define CK_CUDA_KNN_BATCH_CUH

#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"
#include "cuda/filter/layout.cuh"

namespace ck {

// A batch has at most this many neighbours, or pairs in its heaps, unless one warp's queries need
// more.
constexpr int64_t max_batch_pairs = 1 << 26;

// Up to this many columns, testing a cluster against each query costs less than scanning it, and
// most clusters are skipped.
constexpr int max_query_test_columns = 16;

struct KnnCounts {
  unsigned long long examined; // pairs of a query and a sample, where clusters are skipped
  unsigned long long pairs;    // candidates of a radius search, with those that did not fit
  int32_t kept;                // those of them that are within the radius
  int32_t overflowed;          // queries
};

// A query's place in the batch is called its item.
struct KnnBatch {
  ck_knn_args knn;
  ck_matrix queries;
  ck_matrix samples;
  const int32_t *order; // NULL, or the sample at each position
  int32_t positions;
  ck_span span; // of the queries
  KnnCounts *counts;

  __host__ __device__ int32_t count() const {
    return static_cast<int32_t>(span.count);
  }
  // An item beyond the batch stands for the last query.
  __device__ int32_t row(int64_t item) const {
    return static_cast<int32_t>(ck_span_row(span, span.first + ck_min(item, span.count - 1)));
  }
  // The candidates that a list must keep: k, and one more if a query may find itself.
  __host__ __device__ int32_t needed() const {
    return knn.k + (knn.own_offset < CK_NOT_SAMPLES / 2);
  }
};

__device__ inline ck_matrix centres_of(const KnnBatch &batch) {
  return ck_doubles(batch.knn.centres, batch.knn.clusters, batch.samples.columns);
}

struct alignas(8) CandidatePair {
  int32_t item;
  int32_t position;
};

// What the filter leaves: a list for each item, or in a radius search one list of pairs.
struct CandidateLists {
  Candidate *candidates;
  int32_t capacity;  // for each item
  int32_t *lengths;  // -1 for a query that overflowed
  int32_t *overflow; // the rows of those queries
  CandidatePair *pairs;
};

} // namespace ck

#endif
