// The split_filter stage of a search for neighbours (knn.cuh).
#ifndef CK_CUDA_KNN_SPLIT_FILTER_CUH
#define CK_CUDA_KNN_SPLIT_FILTER_CUH

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cuda/filter/prepared.cuh"
#include "cuda/knn/batch.cuh"

namespace ck {

// Fills each query's list of candidates, or appends the query to lists.overflow, as it does if more
// than `most_kept` remain. The lengths must be zero. In each round the samples that have been
// scanned grow by the factor `growth`, a power of two. The queries' state stays in `scope`.
ck_status split_filter_nearest(ck_scope *scope, const FilterInput &input, const KnnBatch &batch,
                               const CandidateLists &lists, int32_t most_kept, int32_t growth);

// Fills lists.pairs.
ck_status split_filter_within(ck_backend *backend, const FilterInput &input, const KnnBatch &batch,
                              const CandidateLists &lists);

} // namespace ck

#endif
