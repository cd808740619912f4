// Reads rows of a sparse matrix in compressed sparse column (CSC) form.
#ifndef CK_CORE_IO_CSC_H
#define CK_CORE_IO_CSC_H

#include "core/data/matrix.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"

void ck_read_csc(const ck_piece *piece, int32_t threads, ck_matrix host);

// For each row with a cell that is not finite after rounding to `type`, writes the first such
// column to `bad_columns`. Other rows' elements stay as they are.
void ck_csc_find_nonfinite(const ck_piece *piece, ck_dtype type, int32_t *bad_columns);

#endif
