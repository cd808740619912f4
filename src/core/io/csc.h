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

// Sets `nonzero` for each row with a cell that is not 0 after rounding to `type`. Other rows'
// elements stay as they are.
void ck_csc_find_nonzero(const ck_piece *piece, ck_dtype type, bool *nonzero);

// The number of entries in the first `columns` columns of a source, over all rows of its `part`.
int64_t ck_csc_entries(const ck_part *part, int32_t columns);

#endif
