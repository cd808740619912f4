// The error for more clusters than distinct rows.
#ifndef CK_CORE_IO_DISTINCT_H
#define CK_CORE_IO_DISTINCT_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/input.h"

// Fails because only `count` distinct rows have a positive weight.
ck_status ck_fail_few_rows(ck_error *error, int64_t count);

// Counts those rows on the host, and fails with the count.
ck_status ck_fail_few_distinct(ck_backend *backend, const ck_input *input);

#endif
