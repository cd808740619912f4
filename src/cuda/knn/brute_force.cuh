// The brute_force stage of a search for neighbours (knn.cuh).
#ifndef CK_CUDA_KNN_BRUTE_FORCE_CUH
#define CK_CUDA_KNN_BRUTE_FORCE_CUH

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cuda/knn/batch.cuh"

namespace ck {

// Writes the neighbours of the batch's queries, and waits for that. Its heaps stay in `scope`.
ck_status brute_force(ck_scope *scope, const KnnBatch &batch);

// For tests: how many queries it has been given in this process.
int64_t count_brute_force_queries();

} // namespace ck

#endif
