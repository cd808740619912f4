// The GPU's `total_distances`, as ck_kmeans_ops describes it.
#ifndef CK_CUDA_ASSIGN_TOTAL_DISTANCES_CUH
#define CK_CUDA_ASSIGN_TOTAL_DISTANCES_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "cuda/common/state.cuh"

namespace ck {

ck_status total_distances(ck_backend *backend, ck_totals_args args);

// Writes the reference distances from rows, which lie by column, to one target after the other.
ck_status all_distances(Gpu &gpu, const double *by_column, int64_t rows, ck_matrix targets,
                        double *table);

} // namespace ck

#endif
