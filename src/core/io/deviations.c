// The rows in use are cut into blocks, whose length depends only on the number of columns. Each
// column's moments are computed block by block over its non-zero cells, and merged in order. The
// zeros are merged last, so a sparse column costs only its entries and gives the bits of a dense
// one.
#include "core/io/deviations.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/csc.h"
#include "core/io/load.h"
#include "core/io/nonfinite.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"
#include "core/math/moments.h"

#include <math.h>

// A range is the whole blocks that are read between two polls. A dense one has up to RANGE_CELLS
// cells, and so does a block. Changing either number changes the last bits of the results.
enum { MOST_BLOCK_ROWS = 512, RANGE_CELLS = 1 << 21 };

typedef struct {
  ck_scope *scope;
  int64_t block_rows;
  int64_t dense_rows; // in a dense range
  ck_moments *totals; // for each column, of the ranges so far
  // These two are allocated for the first range that needs them.
  ck_moments *blocks; // for each block of a dense range, those of its columns
  double *staging;    // the cells of a dense range, by row
} deviation_scan;

// Of one column of one block, from the range's `staged` cells unless that is NULL.
static ck_moments block_moments(const ck_source *range, const double *staged, int64_t first,
                                int64_t rows, int32_t column) {
  double cells[MOST_BLOCK_ROWS];
  if (staged == NULL)
    ck_source_read(range, first, rows, column, 1, cells, 1, 0);
  for (int64_t i = 0; staged != NULL && i < rows; i++)
    cells[i] = staged[(first + i) * range->columns + column];
  return ck_nonzero_moments(cells, (int32_t)rows);
}

static ck_status add_dense_range(deviation_scan *scan, const ck_source *range) {
  ck_backend *backend = scan->scope->backend;
  const int32_t columns = range->columns;
  const int64_t step = scan->block_rows;
  const bool stages = ck_span_in_columns(range, 0, range->rows).count < range->rows;
  if (scan->blocks == NULL)
    scan->blocks =
        CK_ALLOC_HOST(scan->scope, ck_moments, ck_ceil_div(scan->dense_rows, step) * columns);
  if (stages && scan->staging == NULL)
    scan->staging = CK_ALLOC_HOST(scan->scope, double, scan->dense_rows *columns);
  CK_TRY(ck_scope_check(scan->scope));
  if (stages)
    CK_TRY(ck_read_rows(backend, range, ck_doubles(scan->staging, range->rows, columns)));
  const int64_t count = ck_ceil_div(range->rows, step) * columns;
  const int32_t threads = ck_threads_for(backend->threads, 4.0 * (double)range->rows * columns);
  CK_PARALLEL_FOR(threads)
  for (int64_t at = 0; at < count; at++) {
    const int64_t first = at / columns * step;
    scan->blocks[at] = block_moments(range, stages ? scan->staging : NULL, first,
                                     ck_min(step, range->rows - first), (int32_t)(at % columns));
  }
  for (int64_t at = 0; at < count; at += columns)
    for (int32_t j = 0; j < columns; j++)
      scan->totals[j] = ck_merge_moments(scan->totals[j], scan->blocks[at + j]);
  return CK_OK;
}

// Collects the entries that a sparse column has in one block.
typedef struct {
  ck_moments total;
  int64_t block_rows;
  int64_t end; // the row after the block
  int32_t count;
  double *cells;
} block_entries;

static void merge_entries(block_entries *block) {
  block->total = ck_merge_moments(block->total, ck_nonzero_moments(block->cells, block->count));
  block->count = 0;
}

static void add_entry(void *context, int64_t row, double value) {
  block_entries *block = context;
  if (row >= block->end) {
    merge_entries(block);
    block->end = (row / block->block_rows + 1) * block->block_rows;
  }
  block->cells[block->count++] = value;
}

static void add_sparse_range(const deviation_scan *scan, const ck_piece *range) {
  enum { COLUMNS = 16 }; // that a thread takes at a time, since their entries vary in number
  const int32_t columns = range->source.columns;
  const int32_t threads =
      ck_threads_for(scan->scope->backend->threads, (double)range->source.rows * columns);
  CK_PARALLEL_DYNAMIC(threads)
  for (int32_t first = 0; first < columns; first += COLUMNS)
    for (int32_t j = first; j < ck_min(first + COLUMNS, columns); j++) {
      double cells[MOST_BLOCK_ROWS];
      block_entries block = {
          .total = scan->totals[j], .block_rows = scan->block_rows, .cells = cells};
      ck_csc_visit_column(range, j, add_entry, &block);
      merge_entries(&block);
      scan->totals[j] = block.total;
    }
}

// Adds the first range of `rest`, and sets *rows to its length. A block that a sparse part shares
// with another part is read as dense rows.
static ck_status add_range(deviation_scan *scan, const ck_source *rest, int64_t *rows) {
  const ck_part *part = ck_source_part(rest, 0);
  const int64_t step = scan->block_rows;
  int64_t dense_rows = scan->dense_rows;
  if (part->compressed != NULL) {
    const int64_t in_part = ck_source_run(
        rest, part, 0, ck_min(rest->rows, ck_max(step, ck_csc_block_rows(part, rest->columns))));
    *rows = in_part == rest->rows ? in_part : in_part / step * step;
    if (*rows > 0) {
      const ck_piece range = ck_piece_at(rest, 0, *rows);
      add_sparse_range(scan, &range);
      return CK_OK;
    }
    dense_rows = step;
  }
  *rows = ck_min(dense_rows, rest->rows);
  const ck_source range = ck_source_slice(rest, 0, *rows);
  return add_dense_range(scan, &range);
}

static ck_status find_deviations(ck_scope *scope, const ck_source *source, double *deviations) {
  ck_backend *backend = scope->backend;
  const int64_t most_rows = ck_max(1, RANGE_CELLS / source->columns);
  const int64_t block_rows = ck_min(MOST_BLOCK_ROWS, most_rows);
  deviation_scan scan = {.scope = scope,
                         .block_rows = block_rows,
                         .dense_rows = ck_min(most_rows / block_rows * block_rows, source->rows),
                         .totals =
                             ck_arena_zeros(&scope->host, source->columns, sizeof(ck_moments))};
  CK_TRY(ck_scope_check(scope));
  for (int64_t first = 0, rows = 0; first < source->rows; first += rows) {
    const ck_source rest = ck_source_slice(source, first, source->rows - first);
    CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    CK_TRY(add_range(&scan, &rest, &rows));
    for (int32_t j = 0; j < source->columns; j++)
      if (!isfinite(scan.totals[j].squares))
        return ck_fail_nonfinite(backend, &rest, CK_DTYPE_DOUBLE);
  }
  for (int32_t j = 0; j < source->columns; j++)
    deviations[j] = ck_standard_deviation(scan.totals[j], source->rows);
  return CK_OK;
}

ck_status ck_standard_deviations(ck_backend *backend, const ck_source *source, double *deviations) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, find_deviations(&scope, source, deviations));
}
