// Reads dense rows column by column, which is the order in which borrowed rows lie in memory.
#ifndef CK_CPU_ROW_RUN_H
#define CK_CPU_ROW_RUN_H

#include "core/base/base.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "cpu/kernels/row_kernel.h"

// A column of this many doubles is long enough for the hardware to prefetch, and short enough that
// several fit in the first-level cache.
enum { CK_RUN_ROWS = 1024 };

// A run: consecutive slots of a span whose rows have been located, so that each of their columns
// can be read by one loop. Borrowed rows of a run all lie in one part of their source.
typedef struct {
  const ck_matrix *matrix;
  ck_span span;
  const ck_part *part;         // NULL unless the rows are borrowed
  bool consecutive;            // if so, only the first of `places` need be set
  int32_t places[CK_RUN_ROWS]; // the rows' numbers in the part, or else in the matrix
  double lengths[CK_RUN_ROWS]; // set if the matrix has them
} ck_row_run;

// Opens the longest run that starts at the first slot of a span, which must not be empty. The
// matrix must not be compressed.
void ck_open_run(const ck_matrix *matrix, ck_span span, ck_row_run *run);

// One column of a run as consecutive doubles: in place if they lie so, and otherwise written to
// `buffer`, which has room for the run's rows.
const double *ck_run_column(const ck_row_run *run, int32_t column, double *buffer);

// The columns of a run from `column` on that fill a group, or all that are left.
ck_column_group ck_run_group(const ck_row_run *run, int32_t column,
                             double buffers[CK_LIMB_GROUP][CK_RUN_ROWS]);

// Where the group that starts at `column` lies, if it is borrowed doubles whose rows are not
// consecutive, so that the hardware cannot prefetch it. A short group repeats its last column.
ck_scattered_cells ck_scattered_group(const ck_row_run *run, int32_t column);

// Prefetches one column of a run of borrowed rows.
void ck_prefetch_column(const ck_row_run *run, int32_t column);

// Writes `columns` cells of one borrowed row, from `column` on.
void ck_read_borrowed_row(const ck_matrix *matrix, int64_t row, int32_t column, int32_t columns,
                          double *to);

// The slots of a span that follow a run of it.
static inline ck_span ck_after_run(ck_span span, const ck_row_run *run) {
  return (ck_span){span.first + run->span.count, span.count - run->span.count, span.list};
}

// Runs the statement that follows for each run of a span, which it opens in `run`.
#define CK_FOR_RUNS(matrix, whole, run)                                                            \
  for (ck_span rest = (whole); rest.count > 0 && (ck_open_run((matrix), rest, (run)), true);       \
       rest = ck_after_run(rest, (run)))

#endif
