// The search for the k nearest neighbours. A batch of queries goes through these kernels:
//
//   topk_filter   runs the filter with a limit that falls as better samples turn up, and keeps
//                 each query's survivors in a list of candidates.
//   rank          computes the candidates' reference distances, and writes the nearest k.
//   brute_force   searches in double precision for the queries that overflowed: those whose
//                 survivors did not fit their list, and those outside the range of half precision.
//                 If k is very large it takes all queries.
//
// The first and the last stop when a launch has done its share of the work, and resume in the next.
#ifndef CK_CUDA_KNN_KNN_CUH
#define CK_CUDA_KNN_KNN_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"

namespace ck {

// core/backend/backend.h says what these do.
int64_t block_queries(const ck_backend *backend, const ck_prepared_centres *samples, int32_t k);
ck_status knn(ck_backend *backend, const ck_prepared_rows *queries,
              const ck_prepared_centres *samples, ck_span span, ck_knn_args args);

} // namespace ck

#endif
