// The search among compressed samples, as ck_search_ops describes it.
#ifndef CK_CPU_SPARSE_KNN_H
#define CK_CPU_SPARSE_KNN_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"
#include "cpu/prepared.h"

// Sets samples->inverted.
ck_status ck_sparse_open_samples(ck_scope *scope, ck_cpu_centres *samples);

int64_t ck_sparse_block_queries(const ck_backend *backend, const ck_cpu_centres *samples);

// The queries may be compressed or doubles.
ck_status ck_sparse_knn(ck_backend *backend, const ck_cpu_operands *operands, ck_span span,
                        const ck_knn_args *knn, int64_t *examined);

#endif
