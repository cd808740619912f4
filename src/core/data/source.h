// A source describes the caller's rows where they lie, so that they can be read in blocks without a
// whole copy. It is a stack of parts, each stored in one way.
#ifndef CK_CORE_DATA_SOURCE_H
#define CK_CORE_DATA_SOURCE_H

#include "core/base/base.h"
#include "core/data/view.h"

#include <math.h>
#include <string.h>

CK_BEGIN_C

// The smallest value of either integer type stands for NA.
typedef enum { CK_COLUMN_DOUBLE, CK_COLUMN_INT32, CK_COLUMN_INT64, CK_COLUMN_FLOAT } ck_column_type;

typedef struct {
  const void *values;
  ck_column_type type;
} ck_column;

// The bytes of one value.
static inline int64_t ck_column_size(ck_column_type type) {
  return type == CK_COLUMN_DOUBLE || type == CK_COLUMN_INT64 ? 8 : 4;
}

// NA becomes NaN.
static inline double ck_column_at(const ck_column *column, int64_t row) {
  if (column->type == CK_COLUMN_DOUBLE)
    return ((const double *)column->values)[row];
  if (column->type == CK_COLUMN_FLOAT) {
    float value = 0; // stored in a vector of integers
    memcpy(&value, (const int32_t *)column->values + row, sizeof value);
    return value;
  }
  if (column->type == CK_COLUMN_INT32) {
    const int32_t value = ((const int32_t *)column->values)[row];
    return value == INT32_MIN ? (double)NAN : (double)value;
  }
  int64_t value = 0; // stored in a vector of doubles, so not read through an integer pointer
  memcpy(&value, (const double *)column->values + row, sizeof value);
  return value == INT64_MIN ? (double)NAN : (double)value;
}

// A sparse matrix in compressed sparse column (CSC) form. Stored column j has the entries from
// starts[j] to before starts[j + 1]. Their rows ascend, and count from the part's first row.
typedef struct {
  const int32_t *starts;
  const int32_t *rows;
  const double *values;
  const int32_t *stored_columns; // NULL, or the stored column for each of the source's, from 0
} ck_csc;

typedef struct ck_reader ck_reader;

// Consecutive rows of a source. Exactly one of the pointers is set.
typedef struct {
  int64_t first; // rows in the parts before this one
  int64_t rows;
  const ck_column *columns; // in the host's memory: one for each column of the source
  const ck_view *view;      // in the back end's memory
  const ck_csc *compressed;
  const ck_reader *reader; // anywhere else, such as in a file: see io/reader.h
} ck_part;

typedef struct {
  int64_t rows; // in use; below 2^31
  int32_t columns;
  int32_t n_parts;
  const ck_part *parts;
  const int32_t *kept; // NULL, or the rows to use, from 0 and ascending; they may repeat
  int64_t first;       // without `kept`, the first row to use
  // NULL, or a positive, finite number for each column. Every read of a cell divides it by that, in
  // double precision and before any rounding to a narrow type.
  const double *divisors;
} ck_source;

// The value of a cell that is `stored` in `column`.
static inline double ck_source_value(const ck_source *source, int32_t column, double stored) {
  return source->divisors == NULL ? stored : stored / source->divisors[column];
}

// The same source with only `rows` of its rows in use, from its row `first` on.
ck_source ck_source_slice(const ck_source *source, int64_t first, int64_t rows);

// The part that holds a row in use.
const ck_part *ck_source_part(const ck_source *source, int64_t row);

// How many of the `rows` rows from `first` on lie in `part`.
int64_t ck_source_run(const ck_source *source, const ck_part *part, int64_t first, int64_t rows);

// Writes the cell (first + i, column + j) to out[i * row_step + j * column_step]. NA becomes NaN.
// It is only for parts with `columns`; ck_read_rows() in io/load.h reads every kind.
void ck_source_read(const ck_source *source, int64_t first, int64_t rows, int32_t column,
                    int32_t columns, double *out, int64_t row_step, int64_t column_step);

// The first position from `at` to before `end` whose value is at least `wanted`, or `end`.
int64_t ck_lower_bound(const int32_t *ascending, int64_t at, int64_t end, int64_t wanted);

// The number that `row` had before any row was left out.
int64_t ck_source_original_row(const ck_source *source, int64_t row);

CK_END_C

#endif
