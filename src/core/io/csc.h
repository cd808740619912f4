// Reads rows of a sparse matrix in compressed sparse column (CSC) form.
#ifndef CK_CORE_IO_CSC_H
#define CK_CORE_IO_CSC_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"

void ck_read_csc(const ck_piece *piece, int32_t threads, ck_matrix host);

// Calls `visit` for each entry of one column, in order. `row` counts from the piece's first row.
typedef void (*ck_entry_visitor)(void *context, int64_t row, double value);
void ck_csc_visit_column(const ck_piece *piece, int32_t column, ck_entry_visitor visit,
                         void *context);

// For each row with a cell that is not finite after rounding to `type`, writes the first such
// column to `bad_columns`. Other rows' elements stay as they are.
void ck_csc_find_nonfinite(const ck_piece *piece, ck_dtype type, int32_t *bad_columns);

// Sets `nonzero` for each row with a cell that is not 0 after rounding to `type`. Other rows'
// elements stay as they are.
void ck_csc_find_nonzero(const ck_piece *piece, ck_dtype type, bool *nonzero);

enum { CK_CSC_BLOCK_ROWS = 1 << 16 };

// How many rows of a sparse `part` to scan between two checks for an interrupt, if its source has
// `columns` columns. It is at most CK_CSC_BLOCK_ROWS.
int64_t ck_csc_block_rows(const ck_part *part, int32_t columns);

// Compressed sparse rows (CSR): row i has the entries from starts[i] to before starts[i + 1].
typedef struct {
  int64_t *starts;
  int32_t *columns;
  double *values;
} ck_csr;

// Copies the entries of a piece to the scope's host memory, by row and then by column.
ck_status ck_csc_by_row(ck_scope *scope, const ck_piece *piece, ck_csr *csr);

#endif
