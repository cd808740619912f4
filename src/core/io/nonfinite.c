// Finds the cells of a source that are not finite, and the rows that `na = "omit"` keeps.
#include "core/io/nonfinite.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/csc.h"
#include "core/io/load.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"

typedef struct {
  ck_backend *backend;
  const ck_source *source;
  ck_dtype type;
  ck_matrix staging;
  ck_source block;      // the rows last scanned
  int32_t *bad_columns; // for each of them, its first column that is not finite, or -1
} nonfinite_scan;

static ck_status open_scan(ck_scope *scope, const ck_source *source, ck_dtype type,
                           nonfinite_scan *scan) {
  *scan = (nonfinite_scan){.backend = scope->backend, .source = source, .type = type};
  CK_TRY(ck_alloc_staging(scope, source, CK_DTYPE_DOUBLE, &scan->staging));
  scan->bad_columns = CK_ALLOC_HOST(scope, int32_t, ck_max(scan->staging.rows, CK_CSC_BLOCK_ROWS));
  return ck_scope_check(scope);
}

static int32_t first_nonfinite(const double *row, int32_t columns, ck_dtype type) {
  for (int32_t j = 0; j < columns; j++)
    if (!isfinite(ck_as_held(type, row[j])))
      return j;
  return -1;
}

// Only the entries of a sparse part are read, so it needs no staging.
static ck_status scan_block(nonfinite_scan *scan, int64_t first) {
  const ck_matrix staging = scan->staging;
  const ck_part *part = ck_source_part(scan->source, first);
  const int64_t most =
      part->compressed != NULL ? ck_csc_block_rows(part, staging.columns) : staging.rows;
  const ck_piece piece = ck_piece_at(scan->source, first, most);
  const int64_t rows = piece.source.rows;
  scan->block = piece.source;
  if (part->compressed != NULL) {
    memset(scan->bad_columns, -1, (size_t)rows * sizeof *scan->bad_columns);
    ck_csc_find_nonfinite(&piece, scan->type, scan->bad_columns);
    return ck_poll_hooks(scan->backend->hooks, scan->backend->error);
  }
  CK_TRY(ck_read_rows(scan->backend, &piece.source, staging));
  const int32_t threads = ck_threads_for(scan->backend->threads, (double)rows * staging.columns);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < rows; i++)
    scan->bad_columns[i] =
        first_nonfinite(staging.values + i * staging.columns, staging.columns, scan->type);
  return CK_OK;
}

static ck_status fail_for_row(const nonfinite_scan *scan, int64_t i) {
  ck_error *error = scan->backend->error;
  ck_source row = ck_source_slice(&scan->block, i, 1);
  row.divisors = NULL; // a finite cell may have overflowed in its division
  const int32_t column = scan->bad_columns[i];
  CK_TRY(ck_read_rows(scan->backend, &row, scan->staging));
  error->row = ck_source_original_row(&row, 0);
  error->column = column;
  (void)ck_fail(error, CK_ERROR_ARGUMENT, "Row %.0f, column %d is not a finite number.",
                (double)error->row + 1, column + 1);
  error->data_error =
      isfinite(scan->staging.values[column]) ? CK_DATA_OVERFLOW : CK_DATA_NOT_FINITE;
  return CK_ERROR_ARGUMENT;
}

static ck_status fail_for_first_cell(ck_scope *scope, const ck_source *source, ck_dtype type) {
  nonfinite_scan scan;
  CK_TRY(open_scan(scope, source, type, &scan));
  for (int64_t first = 0; first < source->rows; first += scan.block.rows) {
    CK_TRY(scan_block(&scan, first));
    for (int64_t i = 0; i < scan.block.rows; i++)
      if (scan.bad_columns[i] >= 0)
        return fail_for_row(&scan, i);
  }
  return ck_fail(scope->backend->error, CK_ERROR_COPY,
                 "The copy of the rows differs from the rows themselves.");
}

ck_status ck_fail_nonfinite(ck_backend *backend, const ck_source *source, ck_dtype type) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, fail_for_first_cell(&scope, source, type));
}

// For each row last scanned, finds whether any cell is not 0 after rounding to `type`.
static void find_nonzero(const nonfinite_scan *scan, ck_dtype type, bool *nonzero) {
  const ck_piece piece = ck_piece_at(&scan->block, 0, scan->block.rows);
  const ck_matrix *staging = &scan->staging;
  memset(nonzero, 0, (size_t)scan->block.rows * sizeof *nonzero);
  if (piece.part->compressed != NULL) {
    ck_csc_find_nonzero(&piece, type, nonzero);
    return;
  }
  for (int64_t i = 0; i < scan->block.rows; i++)
    for (int32_t j = 0; j < staging->columns && !nonzero[i]; j++)
      nonzero[i] = ck_as_held(type, staging->values[i * staging->columns + j]) != 0;
}

static ck_status usable_rows(ck_scope *scope, const ck_input *input, int32_t *kept,
                             int64_t *count) {
  const bool needs_direction = input->metric == CK_METRIC_COSINE;
  nonfinite_scan scan;
  *count = 0;
  CK_TRY(open_scan(scope, input->source, CK_DTYPE_DOUBLE, &scan));
  bool *nonzero = CK_ALLOC_HOST(scope, bool, ck_max(scan.staging.rows, CK_CSC_BLOCK_ROWS));
  CK_TRY(ck_scope_check(scope));
  for (int64_t first = 0; first < input->source->rows; first += scan.block.rows) {
    CK_TRY(scan_block(&scan, first));
    if (needs_direction)
      find_nonzero(&scan, input->precision, nonzero);
    for (int64_t i = 0; i < scan.block.rows; i++)
      if (scan.bad_columns[i] < 0 && (!needs_direction || nonzero[i]))
        kept[(*count)++] = (int32_t)ck_source_original_row(&scan.block, i);
  }
  return CK_OK;
}

ck_status ck_usable_rows(ck_backend *backend, const ck_input *input, int32_t *kept,
                         int64_t *count) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, usable_rows(&scope, input, kept, count));
}
