// The caller's rows, read in blocks from where they lie: matrices, data frames and stacks of them.
#ifndef CK_SOURCE_H
#define CK_SOURCE_H

#include "view.h"

CK_BEGIN_C

// The smallest value of either integer type stands for NA.
typedef enum { CK_DOUBLE, CK_INT32, CK_INT64 } ck_type;

typedef struct {
  const void *values;
  ck_type type;
} ck_column;

// Consecutive rows, with one entry in `columns` for each column of the source. If they lie
// in the back end's memory, they have a `view` instead, and only resident.h reads them.
typedef struct {
  int64_t first; // rows in the parts before this one
  int64_t rows;
  const ck_column *columns;
  const ck_view *view;
} ck_part;

typedef struct {
  int64_t rows; // in use; below 2^31
  int32_t columns;
  int32_t n_parts;
  const ck_part *parts;
  const int32_t *kept; // NULL, or the rows to use: from 0, and ascending but for repeats
  int64_t first;       // without `kept`, the first row to use
} ck_source;

// The same source with only `rows` of its rows in use, from its row `first` on.
ck_source ck_source_slice(const ck_source *source, int64_t first, int64_t rows);

// How many of the `rows` rows from `first` on lie in `part`.
int64_t ck_source_run(const ck_source *source, const ck_part *part, int64_t first, int64_t rows);

// Writes the cell (first + i, column + j) to out[i * row_step + j * column_step]. NA becomes NaN.
void ck_source_read(const ck_source *source, int64_t first, int64_t rows, int32_t column,
                    int32_t columns, double *out, int64_t row_step, int64_t column_step);

// Of `rows` rows from `first` on, writes those with no NA, NaN or Inf to `kept`. Returns how many.
int64_t ck_source_complete_rows(const ck_source *source, int64_t first, int64_t rows,
                                int32_t *kept);

// Fails with the first cell of those rows, in row order, that is not finite as a `type`.
ck_status ck_source_check_cells(const ck_source *source, int64_t first, int64_t rows, ck_cell type,
                                ck_error *error);

// The number that `row` had before any row was left out.
int64_t ck_source_original_row(const ck_source *source, int64_t row);

CK_END_C

#endif
