// The standard deviations of a source's columns, from one reading of its rows.
#ifndef CK_CORE_IO_DEVIATIONS_H
#define CK_CORE_IO_DEVIATIONS_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/source.h"

// Writes one value for each column, as ck_standard_deviation() defines it for the rows in use. The
// bits depend only on the cells, and not on the threads or on how the cells are stored. The host
// computes them, and the back end must be the one that holds any arrays among the parts. It fails
// as ck_fail_nonfinite() does if a cell is not finite.
ck_status ck_standard_deviations(ck_backend *backend, const ck_source *source, double *deviations);

#endif
