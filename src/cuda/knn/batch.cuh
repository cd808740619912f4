// What the kernels of a search for neighbours share. knn.cuh describes the stages.
#ifndef CK_CUDA_KNN_BATCH_CUH
#define CK_CUDA_KNN_BATCH_CUH

#include "core/data/matrix.h"
#include "core/math/knn_args.h"
#include "cuda/filter/layout.cuh"

namespace ck {

// `candidates` and `lengths` are indexed by a query's place in the batch.
struct CandidateLists {
  Candidate *candidates;
  int32_t capacity;  // for each query
  int32_t *lengths;  // -1 for a query that overflowed
  int32_t *overflow; // the rows of those queries
  int32_t *n_overflow;
};

// A batch has at most this many neighbours, or pairs in its heaps, unless one warp's queries need
// more.
constexpr int64_t max_batch_pairs = 1 << 26;

struct KnnBatch {
  ck_knn_args knn;
  ck_matrix matrix;
  const int32_t *order; // the sample at each position
  const int32_t *rows;  // the row of each query
  int32_t count;
};

__device__ inline ck_matrix centres_of(const KnnBatch &batch) {
  return ck_doubles(batch.knn.centres, batch.knn.clusters, batch.matrix.columns);
}

} // namespace ck

#endif
