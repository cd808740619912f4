// Loads sparse input as compressed rows, as ck_matrix_ops describes it.
#ifndef CK_CPU_SPARSE_COMPRESS_H
#define CK_CPU_SPARSE_COMPRESS_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/math/dtype.h"

int64_t ck_cpu_compressed_bytes(const ck_backend *backend, const ck_source *source, int32_t k);
ck_status ck_cpu_compress(ck_backend *backend, ck_scope *scope, const ck_source *source,
                          ck_dtype precision, ck_matrix *matrix);

#endif
