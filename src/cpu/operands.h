// Prepares rows and centres for the filter.
#ifndef CK_CPU_OPERANDS_H
#define CK_CPU_OPERANDS_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"

ck_status ck_cpu_open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                           ck_planned_fit fit, ck_prepared_rows **prepared);
ck_status ck_cpu_set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span);
ck_status ck_cpu_open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                              int32_t capacity, ck_prepared_centres **prepared);
ck_status ck_cpu_set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                             const int32_t *order);
ck_status ck_cpu_open_samples(ck_backend *backend, ck_scope *scope, ck_samples_args args,
                              ck_prepared_centres **prepared);

#endif
