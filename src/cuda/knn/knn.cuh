// The stages of a search for neighbours over one span of queries.
//
//   sift   runs the product with a running limit, and keeps each query's survivors in a short list.
//   rank   takes their reference distances, and writes the nearest k.
//   scan   finds the neighbours of the other queries in double: those whose survivors overflow the
//          list or that lie outside half's range, and all of them if k is very large.
#ifndef CK_CUDA_KNN_KNN_CUH
#define CK_CUDA_KNN_KNN_CUH

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/knn_args.h"
#include "cuda/common/state.cuh"

namespace ck {

struct alignas(8) Candidate {
  float score;
  int32_t position;
};

// Arrays go by place in the span.
struct CandidateLists {
  Candidate *candidates;
  int32_t capacity;  // for each query
  int32_t *lengths;  // -1 for a query that is left to the scan
  int32_t *overflow; // the rows of those queries
  int32_t *n_overflow;
};

struct KnnBatch {
  ck_knn_args knn;
  ck_matrix matrix;
  const int32_t *order; // of the samples
  const int32_t *rows;  // of the queries
  int32_t count;
};

__device__ inline ck_matrix centres_of(const KnnBatch &batch) {
  return ck_doubles(batch.knn.centres, batch.knn.clusters, batch.matrix.columns);
}

// The queries that fill the card with one wave of the sift.
int64_t topk_filter_wave(const Gpu &gpu, Variant variant);

ck_status topk_filter(const Gpu &gpu, const FilterInput &input, const KnnBatch &batch,
                      const CandidateLists &lists);
ck_status brute_force(ck_scope *scope, const KnnBatch &batch, int32_t samples);

} // namespace ck

#endif
