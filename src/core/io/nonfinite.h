// Finds NA, NaN and Inf in a source.
#ifndef CK_CORE_IO_NONFINITE_H
#define CK_CORE_IO_NONFINITE_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/source.h"
#include "core/math/dtype.h"

// Fails with a data error for the first cell, in row order, that is not finite after rounding to
// `type`. Call it once the loaded rows are known to have such a cell.
ck_status ck_fail_nonfinite(ck_backend *backend, const ck_source *source, ck_dtype type);

// Lists the original numbers of the rows with no NA, NaN or Inf in `kept`, which must be long
// enough for all rows.
ck_status ck_complete_rows(ck_backend *backend, const ck_source *source, int32_t *kept,
                           int64_t *count);

#endif
