// The operations on compressed rows that share no loop with those on dense rows.
#ifndef CK_CPU_SPARSE_SPARSE_H
#define CK_CPU_SPARSE_SPARSE_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/dtype.h"
#include "cpu/assign.h"
#include "cpu/state.h"

int64_t ck_cpu_compressed_bytes(const ck_backend *backend, const ck_source *source, int32_t k);
ck_status ck_cpu_compress(ck_backend *backend, ck_scope *scope, const ck_source *source,
                          ck_dtype precision, ck_matrix *matrix);

ck_status ck_sparse_open_centres(ck_scope *scope, ck_cpu_centres *centres, int32_t capacity);
void ck_sparse_set_centres(const ck_backend *backend, const ck_cpu_centres *centres);

// Does the `assign` or the `below` that `job` describes, whose buffers are not used.
ck_status ck_sparse_assign(const ck_searcher *job);

ck_status ck_sparse_paired_distances(const ck_cpu *cpu, ck_paired_args paired, ck_span span);

#endif
