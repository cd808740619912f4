// Reads rows of a sparse matrix that is stored by column.
#include "core/io/csc.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"

// Iterates over the entries of one column that lie in a piece's rows.
typedef struct {
  const ck_piece *piece;
  int32_t column;
  int64_t at; // the entry
  int64_t end;
  int64_t slot; // the row of the piece
} column_iterator;

static column_iterator iterate_column(const ck_piece *piece, int32_t column) {
  const ck_csc *matrix = piece->part->compressed;
  const int32_t stored = matrix->stored_columns == NULL ? column : matrix->stored_columns[column];
  return (column_iterator){piece, column, matrix->starts[stored], matrix->starts[stored + 1], -1};
}

// Advances to the next entry in a row that is in use, and returns whether there is one. It searches
// ahead in the entries and in the rows by turns, so the work follows whichever are fewer.
static inline bool next_entry(column_iterator *iterator) {
  const ck_piece *piece = iterator->piece;
  const ck_source *source = &piece->source;
  const int32_t *rows = piece->part->compressed->rows;
  for (iterator->slot++; iterator->slot < source->rows;) {
    const int64_t wanted = ck_piece_row(piece, iterator->slot);
    iterator->at = ck_lower_bound(rows, iterator->at, iterator->end, wanted);
    if (iterator->at == iterator->end)
      return false;
    if (source->kept == NULL) {
      iterator->slot += rows[iterator->at] - wanted;
      return iterator->slot < source->rows;
    }
    if (rows[iterator->at] == wanted)
      return true;
    iterator->slot = ck_lower_bound(source->kept, iterator->slot, source->rows,
                                    piece->part->first + rows[iterator->at]);
  }
  return false;
}

static inline double entry_value(const column_iterator *iterator) {
  const ck_piece *piece = iterator->piece;
  return ck_source_value(&piece->source, iterator->column,
                         piece->part->compressed->values[iterator->at]);
}

void ck_csc_visit_column(const ck_piece *piece, int32_t column, ck_entry_visitor visit,
                         void *context) {
  for (column_iterator iterator = iterate_column(piece, column); next_entry(&iterator);)
    visit(context, iterator.slot, entry_value(&iterator));
}

void ck_read_csc(const ck_piece *piece, int32_t threads, ck_matrix host) {
  const int64_t rows = piece->source.rows;
  threads = ck_threads_for(threads, (double)(rows + 64) * host.columns);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < rows; i++)
    memset(ck_cell_address(&host, i, 0), 0, (size_t)(host.columns * ck_dtype_size(host.type)));
  CK_PARALLEL_FOR(threads)
  for (int32_t j = 0; j < host.columns; j++)
    for (column_iterator iterator = iterate_column(piece, j); next_entry(&iterator);)
      ck_cell_write(host.cells, host.type, iterator.slot * host.columns + j,
                    entry_value(&iterator));
}

void ck_csc_find_nonfinite(const ck_piece *piece, ck_dtype type, int32_t *bad_columns) {
  for (int32_t j = piece->source.columns - 1; j >= 0; j--)
    for (column_iterator iterator = iterate_column(piece, j); next_entry(&iterator);)
      if (!isfinite(ck_as_held(type, entry_value(&iterator))))
        bad_columns[iterator.slot] = j;
}

void ck_csc_find_nonzero(const ck_piece *piece, ck_dtype type, bool *nonzero) {
  for (int32_t j = 0; j < piece->source.columns; j++)
    for (column_iterator iterator = iterate_column(piece, j); next_entry(&iterator);)
      if (ck_as_held(type, entry_value(&iterator)) != 0)
        nonzero[iterator.slot] = true;
}

int64_t ck_csc_block_rows(const ck_part *part, int32_t columns) {
  enum { ENTRIES = 1 << 23 };
  const ck_piece piece = {.part = part};
  int64_t entries = 0;
  for (int32_t j = 0; j < columns; j++) {
    const column_iterator iterator = iterate_column(&piece, j);
    entries += iterator.end - iterator.at;
  }
  return ck_min(CK_CSC_BLOCK_ROWS, ck_ceil_div(ENTRIES, 1 + entries / part->rows));
}

// The first scan counts each row's entries. During the second, starts[i + 1] is where the next
// entry of row i goes, so that it ends as the start of row i + 1.
ck_status ck_csc_by_row(ck_scope *scope, const ck_piece *piece, ck_csr *csr) {
  const int64_t rows = piece->source.rows;
  int64_t *starts = csr->starts = ck_arena_zeros(&scope->host, rows + 2, sizeof *starts);
  CK_TRY(ck_scope_check(scope));
  for (int32_t j = 0; j < piece->source.columns; j++)
    for (column_iterator iterator = iterate_column(piece, j); next_entry(&iterator);)
      starts[iterator.slot + 2]++;
  for (int64_t i = 0; i < rows; i++)
    starts[i + 2] += starts[i + 1];
  csr->columns = CK_ALLOC_HOST(scope, int32_t, starts[rows + 1]);
  csr->values = CK_ALLOC_HOST(scope, double, starts[rows + 1]);
  CK_TRY(ck_scope_check(scope));
  for (int32_t j = 0; j < piece->source.columns; j++)
    for (column_iterator iterator = iterate_column(piece, j); next_entry(&iterator);) {
      const int64_t at = starts[iterator.slot + 1]++;
      csr->columns[at] = j;
      csr->values[at] = entry_value(&iterator);
    }
  return CK_OK;
}
