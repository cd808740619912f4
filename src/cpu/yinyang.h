// The CPU's operations with Yinyang bounds, as ck_kmeans_ops describes them.
#ifndef CK_CPU_YINYANG_H
#define CK_CPU_YINYANG_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/yinyang.h"

ck_yinyang_config ck_cpu_yinyang_config(const ck_backend *backend, const ck_prepared_rows *rows,
                                        int32_t k);
ck_status ck_cpu_yinyang_drift(ck_backend *backend, const ck_prepared_centres *prepared,
                               ck_yinyang_bounds bounds);
ck_status ck_cpu_assign_yinyang(ck_backend *backend, const ck_prepared_rows *rows,
                                const ck_prepared_centres *centres, ck_span span,
                                ck_yinyang_bounds bounds, int32_t *nearest);

#endif
