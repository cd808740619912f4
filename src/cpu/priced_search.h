// The CPU's `priced_search`, as ck_kmeans_ops describes it.
#ifndef CK_CPU_PRICED_SEARCH_H
#define CK_CPU_PRICED_SEARCH_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/prices.h"

ck_status ck_cpu_priced_search(ck_backend *backend, const ck_prepared_rows *rows,
                               const ck_prepared_centres *centres, ck_span span,
                               ck_priced_args args);

#endif
