// The search for neighbours. A batch of queries goes through these kernels:
//
//   topk_filter   runs the filter on the clusters that a block of queries may need, and lists the
//                 survivors as candidates. A query's limit falls as better samples turn up, unless
//                 the search has a radius.
//   split_filter  takes its place if the queries are few or there are no clusters, and splits all
//                 samples among the blocks.
//   rank          computes the candidates' reference distances, and writes the nearest k or those
//                 within the radius.
//   brute_force   searches in double precision for the queries that overflowed: those outside the
//                 range of half precision, and those whose survivors did not fit their list, even
//                 after it was made longer. If k is very large it takes all queries.
//
// The first and the last stop when a launch has done its share of the work, and resume in the next.
// In a radius search no query overflows: if the one list of all candidates does, core gives fewer
// queries.
#ifndef CK_CUDA_KNN_KNN_CUH
#define CK_CUDA_KNN_KNN_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"

namespace ck {

// core/backend/backend.h says what these do.
bool uses_clusters(const ck_backend *backend, ck_search_shape shape);
int64_t block_queries(const ck_backend *backend, const ck_prepared_centres *samples, int32_t k);
ck_status knn(ck_backend *backend, const ck_prepared_rows *queries,
              const ck_prepared_centres *samples, ck_span span, ck_knn_args args,
              int64_t *examined);

} // namespace ck

#endif
