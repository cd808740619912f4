// Finds NA, NaN and Inf in a source.
#ifndef CK_CORE_IO_NONFINITE_H
#define CK_CORE_IO_NONFINITE_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/source.h"
#include "core/math/dtype.h"

// Fails with the first cell, in row order, that is not finite as a `type`.
ck_status ck_fail_nonfinite(ck_backend *backend, const ck_source *source, ck_dtype type);

// Lists the original rows with no NA, NaN or Inf in `kept`, which has room for all.
ck_status ck_complete_rows(ck_backend *backend, const ck_source *source, int32_t *kept,
                           int64_t *count);

#endif
