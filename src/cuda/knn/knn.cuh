// The stages of a search for neighbours over one span of queries.
//
//   sift   runs the product with a running limit, and keeps each query's survivors in a short list.
//   rank   takes their reference distances, and writes the nearest k.
//   scan   finds the neighbours of the other queries in double: those whose survivors overflow the
//          list or that lie outside half's range, and all of them if k is very large.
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
