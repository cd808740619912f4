// Reads rows of a sparse matrix in compressed sparse column (CSC) form.
#ifndef CK_CORE_IO_CSC_H
#define CK_CORE_IO_CSC_H

#include "core/data/matrix.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"

void ck_read_csc(const ck_piece *piece, int32_t threads, ck_matrix host);

// Gives each row that has a cell which is not finite as a `type` the first such column.
void ck_csc_find_nonfinite(const ck_piece *piece, ck_dtype type, int32_t *bad_columns);

#endif
