// The CPU's search for neighbours, as ck_search_ops describes it.
#ifndef CK_CPU_KNN_H
#define CK_CPU_KNN_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"

bool ck_cpu_uses_clusters(const ck_backend *backend, ck_search_shape shape);
int64_t ck_cpu_block_queries(const ck_backend *backend, const ck_prepared_centres *prepared,
                             int32_t k);
ck_status ck_cpu_knn(ck_backend *backend, const ck_prepared_rows *queries,
                     const ck_prepared_centres *samples, ck_span span, ck_knn_args knn,
                     int64_t *examined);

#endif
