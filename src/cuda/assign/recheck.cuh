// The stages of an assignment that compute reference distances (assign.cuh).
#ifndef CK_CUDA_ASSIGN_RECHECK_CUH
#define CK_CUDA_ASSIGN_RECHECK_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/state.cuh"

namespace ck {

// Runs the recheck, dense and select stages. Every batch must end with this function or the next,
// which also leave the counts zeroed for the next batch.
ck_status recheck_and_select(Gpu &gpu, const AssignBatch &batch);

// Runs the dense stage, and the select stage if the batch has a list of partial results.
ck_status recheck_overflow(Gpu &gpu, const AssignBatch &batch);

// For tests: how many rows the dense stage has taken on this device.
ck_status count_dense_rows(Gpu &gpu, int64_t *rows);

// core/backend/backend.h says what this does.
ck_status paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span);

} // namespace ck

#endif
