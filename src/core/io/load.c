// Loads each part of a source by its kind. The back end reads columns in host memory itself, arrays
// are copied within the back end, and all other parts pass through a staging matrix on the host.
#include "core/io/load.h"

#include "core/array/array.h"
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/data/view.h"
#include "core/io/csc.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"

#include <math.h>
#include <string.h>

enum {
  STAGING_CELLS = 1 << 21,
  LISTED_ROWS = 1 << 16,     // gathered from an array at a time: their offsets need back-end memory
  DOWNLOADED_CELLS = 1 << 16 // from an array at a time, through a copy in the back end
};

static int64_t staging_rows(const ck_source *source) {
  return ck_max(1, ck_min(STAGING_CELLS / source->columns, source->rows));
}

// Copies the listed rows of a piece of an array, as they are stored.
static ck_status gather_rows(ck_scope *scope, const ck_piece *piece, const ck_view *to) {
  const ck_view *view = piece->part->view;
  const int64_t count = piece->source.rows;
  int64_t *offsets = CK_ALLOC_HOST(scope, int64_t, count);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; i < count; i++)
    offsets[i] = ck_piece_row(piece, i) * view->stride[0];
  ck_selection rows = {.shape = *view, .lists = {offsets}, .whole = view};
  rows.shape.dim[0] = count;
  return ck_array_gather(scope, &rows, to);
}

static ck_status divide_view(ck_scope *scope, const ck_view *from, const double *divisors,
                             const ck_view *to) {
  const ck_view one_row = ck_view_slice(to, 0, 0, 1, 1);
  ck_view uploaded;
  CK_TRY(ck_array_scratch(scope, &one_row, CK_DTYPE_DOUBLE, &uploaded));
  CK_TRY(ck_array_upload(scope, divisors, CK_DTYPE_DOUBLE, &uploaded));
  return ck_array_map(scope, CK_OP_DIVIDE, from, &uploaded, to);
}

// Copies a piece of an array to `cells`, in the back end, in row-major order.
static ck_status copy_view(ck_scope *scope, const ck_piece *piece, void *cells, ck_dtype type) {
  const ck_source *source = &piece->source;
  const ck_view to = ck_view_matrix(cells, type, source->rows, source->columns, true);
  ck_view from;
  if (source->kept == NULL) {
    from = ck_view_slice(piece->part->view, 0, ck_piece_row(piece, 0), source->rows, 1);
  } else if (source->divisors == NULL) {
    return gather_rows(scope, piece, &to);
  } else {
    // In the array's own type, so that no cell is rounded before it is divided.
    CK_TRY(ck_array_scratch(scope, &to, piece->part->view->type, &from));
    CK_TRY(gather_rows(scope, piece, &from));
  }
  return source->divisors == NULL ? ck_array_copy(scope, &from, &to)
                                  : divide_view(scope, &from, source->divisors, &to);
}

// How many listed rows of an array to copy at a time. With divisors they pass through scratch
// memory.
static int64_t listed_rows(const ck_source *source) {
  return source->divisors == NULL ? LISTED_ROWS : ck_min(LISTED_ROWS, staging_rows(source));
}

static ck_status download_view(ck_scope *scope, const ck_piece *piece, ck_matrix host) {
  const int64_t bytes = piece->source.rows * host.columns * ck_dtype_size(host.type);
  void *cells = ck_scope_alloc(scope, bytes, 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(copy_view(scope, piece, cells, host.type));
  return scope->backend->ops->memory.download(scope->backend, host.cells, cells, bytes);
}

// Reads a piece whose part has a reader, and applies the divisors. Narrow cells are read as doubles
// first.
static ck_status read_divided(ck_scope *scope, const ck_piece *piece, ck_matrix host) {
  const ck_source *source = &piece->source;
  double *stored = ck_is_narrow(&host)
                       ? CK_ALLOC_HOST(scope, double, source->rows * source->columns)
                       : host.values;
  CK_TRY(ck_scope_check(scope));
  CK_TRY(piece->part->reader->read(scope->backend, piece,
                                   ck_doubles(stored, source->rows, source->columns)));
  const int32_t threads =
      ck_threads_for(scope->backend->threads, (double)source->rows * source->columns);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < source->rows; i++) {
    double *row = stored + i * source->columns;
    CK_OMP(simd)
    for (int32_t j = 0; j < source->columns; j++)
      row[j] /= source->divisors[j];
    if (ck_is_narrow(&host))
      ck_store_cells(row, source->columns, ck_cell_address(&host, i, 0), host.type, 1);
  }
  return CK_OK;
}

ck_status ck_read_rows(ck_backend *backend, const ck_source *source, ck_matrix host) {
  CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
  for (int64_t first = 0; first < source->rows;) {
    const bool is_view = ck_source_part(source, first)->view != NULL;
    const ck_piece piece = ck_piece_at(
        source, first, is_view ? ck_ceil_div(DOWNLOADED_CELLS, source->columns) : source->rows);
    const ck_matrix to = ck_rows_from(host, first);
    if (is_view) {
      ck_scope scope = ck_scope_open(backend);
      CK_TRY(ck_scope_close(&scope, download_view(&scope, &piece, to)));
    } else if (piece.part->reader != NULL && source->divisors != NULL) {
      ck_scope scope = ck_scope_open(backend);
      CK_TRY(ck_scope_close(&scope, read_divided(&scope, &piece, to)));
    } else if (piece.part->reader != NULL) {
      CK_TRY(piece.part->reader->read(backend, &piece, to));
    } else if (piece.part->compressed != NULL) {
      ck_read_csc(&piece, backend->threads, to);
    } else {
      ck_read_columns(&piece.source, backend->threads, to);
    }
    first += piece.source.rows;
  }
  return CK_OK;
}

ck_status ck_alloc_staging(ck_scope *scope, const ck_source *source, ck_dtype type,
                           ck_matrix *staging) {
  const int64_t rows = staging_rows(source);
  void *cells = ck_arena_alloc(&scope->host, rows * source->columns, (size_t)ck_dtype_size(type));
  *staging = (ck_matrix){.values = type == CK_DTYPE_DOUBLE ? cells : NULL,
                         .rows = rows,
                         .columns = source->columns,
                         .type = type,
                         .cells = cells};
  return ck_scope_check(scope);
}

static ck_status read_by_column(ck_scope *scope, const ck_source *source, double *cells) {
  enum { TILE_ROWS = 64 }; // transposed at a time, so that they stay in the cache
  ck_backend *backend = scope->backend;
  ck_matrix staging = {0};
  for (int64_t first = 0; first < source->rows;) {
    const ck_piece piece = ck_piece_at(source, first, staging_rows(source));
    const ck_source *block = &piece.source;
    double *to = cells + first;
    first += block->rows;
    if (piece.part->columns != NULL) {
      CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
      ck_source_read(block, 0, block->rows, 0, block->columns, to, 1, source->rows);
      continue;
    }
    if (staging.cells == NULL)
      CK_TRY(ck_alloc_staging(scope, source, CK_DTYPE_DOUBLE, &staging));
    CK_TRY(ck_read_rows(backend, block, staging));
    for (int64_t top = 0; top < block->rows; top += TILE_ROWS)
      for (int32_t j = 0; j < block->columns; j++)
        for (int64_t i = top; i < ck_min(top + TILE_ROWS, block->rows); i++)
          to[j * source->rows + i] = staging.values[i * block->columns + j];
  }
  return CK_OK;
}

ck_status ck_read_by_column(ck_backend *backend, const ck_source *source, double *cells) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, read_by_column(&scope, source, cells));
}

bool ck_is_in_columns(const ck_source *source) {
  for (int32_t i = 0; i < source->n_parts; i++)
    if (source->parts[i].columns == NULL)
      return false;
  return true;
}

ck_span ck_span_in_columns(const ck_source *source, int64_t first, int64_t most) {
  ck_span span = {first, 0, NULL};
  most = ck_min(most, source->rows - first);
  while (span.count < most && ck_source_part(source, first + span.count)->columns != NULL)
    span.count += ck_piece_at(source, first + span.count, most - span.count).source.rows;
  return span;
}

static bool all_finite(const ck_matrix *staging, int64_t rows, int32_t allowed_threads) {
  enum { PARTS = 64 };
  const int64_t count = rows * staging->columns;
  const int32_t threads = ck_threads_for(allowed_threads, (double)count);
  bool finite[PARTS];
  CK_PARALLEL_FOR(threads)
  for (int64_t part = 0; part < PARTS; part++) {
    const int64_t end = count * (part + 1) / PARTS;
    int64_t at = count * part / PARTS;
    while (at < end && isfinite(ck_cell_read(staging->cells, staging->type, at)))
      at++;
    finite[part] = at == end;
  }
  return memchr(finite, false, sizeof finite) == NULL;
}

// Loads one block of rows from *first on, and advances *first past it. The staging matrix is
// allocated on first use. It has the layout and type of `matrix`, so a plain upload transfers it.
// If the block is staged and `finite` is not NULL, it reports whether all its cells are finite.
static ck_status load_block(ck_scope *scope, const ck_source *source, ck_matrix matrix,
                            ck_matrix *staging, int64_t *first, bool *finite) {
  ck_backend *backend = scope->backend;
  const ck_part *part = ck_source_part(source, *first);
  const int64_t most = backend->ops->matrix.block_rows(backend, &matrix, 0);
  void *to = ck_cell_address(&matrix, *first, 0);
  if (part->columns != NULL) {
    const ck_span span = ck_span_in_columns(source, *first, most);
    *first += span.count;
    return backend->ops->matrix.load(backend, source, span, matrix);
  }
  if (part->view != NULL) {
    const ck_piece piece =
        ck_piece_at(source, *first, source->kept == NULL ? most : listed_rows(source));
    ck_scope lists = ck_scope_open(backend);
    *first += piece.source.rows;
    return ck_scope_close(&lists, copy_view(&lists, &piece, to, matrix.type));
  }
  if (staging->cells == NULL)
    CK_TRY(ck_alloc_staging(scope, source, matrix.type, staging));
  const ck_source block = ck_piece_at(source, *first, staging->rows).source;
  *first += block.rows;
  CK_TRY(ck_read_rows(backend, &block, *staging));
  if (finite != NULL)
    *finite = all_finite(staging, block.rows, backend->threads);
  return backend->ops->memory.upload(backend, to, staging->cells,
                                     block.rows * block.columns * ck_dtype_size(matrix.type));
}

// Checks the staged blocks that start before row `checked`, and stops after one that is not finite.
static ck_status load_rows(ck_backend *backend, const ck_source *source, ck_matrix matrix,
                           int64_t checked, bool *finite) {
  ck_scope scope = ck_scope_open(backend);
  ck_matrix staging = {0};
  ck_status status = CK_OK;
  *finite = true;
  for (int64_t first = 0; first < source->rows && status == CK_OK && *finite;) {
    status = ck_poll_hooks(backend->hooks, backend->error);
    if (status == CK_OK)
      status =
          load_block(&scope, source, matrix, &staging, &first, first < checked ? finite : NULL);
  }
  return ck_scope_close(&scope, status);
}

ck_status ck_load_rows(ck_backend *backend, const ck_source *source, ck_matrix matrix) {
  bool finite = true;
  return load_rows(backend, source, matrix, 0, &finite);
}

// Only the first quarter is checked. Every load pays for the check, and stopping later saves
// little.
ck_status ck_load_rows_while_finite(ck_backend *backend, const ck_source *source, ck_matrix matrix,
                                    bool *finite) {
  return load_rows(backend, source, matrix, source->rows / 4, finite);
}

ck_status ck_fail_rows_changed(ck_error *error) {
  return ck_fail(error, CK_ERROR_ARGUMENT,
                 "The rows changed while they were in use. Leave their file or table as it is "
                 "until the call has returned.");
}
