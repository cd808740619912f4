// The topk_filter stage of a search for neighbours (knn.cuh).
#ifndef CK_CUDA_KNN_TOPK_FILTER_CUH
#define CK_CUDA_KNN_TOPK_FILTER_CUH

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cuda/common/state.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/knn/batch.cuh"

namespace ck {

// Fills each query's list of candidates, or appends the query to lists.overflow. In a radius search
// it fills lists.pairs. If that takes several launches, their state stays in `scope`.
ck_status topk_filter(ck_scope *scope, const FilterInput &input, const KnnBatch &batch,
                      const CandidateLists &lists);

} // namespace ck

#endif
