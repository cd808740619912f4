// Finds NA, NaN and Inf in a source, and the rows that a metric can use.
#ifndef CK_CORE_IO_NONFINITE_H
#define CK_CORE_IO_NONFINITE_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/math/dtype.h"

// Fails with a data error for the first cell, in row order, that is not finite after rounding to
// `type`. Call it once the loaded rows are known to have such a cell.
ck_status ck_fail_nonfinite(ck_backend *backend, const ck_source *source, ck_dtype type);

// Lists the original numbers of the usable rows in `kept`, which must be long enough for all rows.
// They have no NA, NaN or Inf, and under cosine are not all zeros in the input's precision.
ck_status ck_usable_rows(ck_backend *backend, const ck_input *input, int32_t *kept, int64_t *count);

#endif
