// The CPU's operations that read or rewrite each row once, as backend.h describes them.
#ifndef CK_CPU_ROWS_H
#define CK_CPU_ROWS_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"

ck_status ck_cpu_load(ck_backend *backend, const ck_source *source, ck_span span, ck_matrix matrix);
ck_status ck_cpu_column_ranges(ck_backend *backend, ck_matrix matrix, ck_span span,
                               ck_range *ranges);
ck_status ck_cpu_rescale(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift);
ck_status ck_cpu_normalise(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row);
ck_status ck_cpu_gather(ck_backend *backend, ck_matrix matrix, ck_span span, double *to);
ck_status ck_cpu_transpose(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to);
ck_status ck_cpu_farthest(ck_backend *backend, ck_farthest_args args);
ck_status ck_cpu_paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span);

#endif
