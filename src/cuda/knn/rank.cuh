// The rank stage of a search for neighbours (knn.cuh).
#ifndef CK_CUDA_KNN_RANK_CUH
#define CK_CUDA_KNN_RANK_CUH

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cuda/common/state.cuh"
#include "cuda/knn/batch.cuh"

namespace ck {

// The longest list that can be ranked. One warp works through a list, and cannot stop in between.
int64_t max_ranked_length(const Gpu &gpu, const KnnBatch &batch);

// Writes the k nearest of each query that has not overflowed. No list may be longer than `longest`.
// Its buffers stay in `scope`.
ck_status rank_candidates(ck_scope *scope, const KnnBatch &batch, const CandidateLists &lists,
                          int32_t longest);

// Fills batch.knn.found with the candidates that are within the radius. If they did not fit their
// own list, it makes that one overflow too.
ck_status keep_within_radius(ck_scope *scope, const KnnBatch &batch, const CandidatePair *pairs);

} // namespace ck

#endif
