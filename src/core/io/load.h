// Copies the rows of any source, block by block, into a back end or to the host. Each call polls
// the back end's hooks, and calls with different back ends may share a source.
#ifndef CK_CORE_IO_LOAD_H
#define CK_CORE_IO_LOAD_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/dtype.h"

// Fills the first source->rows rows of a matrix in the back end.
ck_status ck_load_rows(ck_backend *backend, const ck_source *source, ck_matrix matrix);

// The same, but it may stop early at a cell that is not finite, and then clears *finite. It does
// not look at all cells, so the loaded rows must still be checked.
ck_status ck_load_rows_while_finite(ck_backend *backend, const ck_source *source, ck_matrix matrix,
                                    bool *finite);

// As ck_load_rows(), for a matrix on the host. It polls only once, so give it one block of rows at
// a time.
ck_status ck_read_rows(ck_backend *backend, const ck_source *source, ck_matrix host);

// Writes all rows to `cells` on the host, in column-major order.
ck_status ck_read_by_column(ck_backend *backend, const ck_source *source, double *cells);

// Whether all of a source's parts have `columns`, whichever of their rows are in use.
bool ck_is_in_columns(const ck_source *source);

// Up to `most` rows from `first` on that lie in the host's columns, through any number of parts.
ck_span ck_span_in_columns(const ck_source *source, int64_t first, int64_t most);

// Allocates a matrix on the host for one block of the source's rows.
ck_status ck_alloc_staging(ck_scope *scope, const ck_source *source, ck_dtype type,
                           ck_matrix *staging);

// Fails because rows that are read more than once, from a file or in place, have changed.
ck_status ck_fail_rows_changed(ck_error *error);

#endif
