// Reads rows of a sparse matrix that is stored by column.
#include "core/io/csc.h"

#include "core/base/host.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"

// Walks the entries of one column that lie in a piece's rows.
typedef struct {
  const ck_piece *piece;
  int64_t at; // the entry
  int64_t end;
  int64_t slot; // the row of the piece
} column_walk;

static column_walk walk_of(const ck_piece *piece, int32_t column) {
  const ck_csc *matrix = piece->part->compressed;
  const int32_t stored = matrix->stored_columns == NULL ? column : matrix->stored_columns[column];
  return (column_walk){piece, matrix->starts[stored], matrix->starts[stored + 1], -1};
}

// The entries and the rows leap over each other, so the work follows whichever are fewer.
static inline bool next_entry(column_walk *walk) {
  const ck_piece *piece = walk->piece;
  const ck_source *source = &piece->source;
  const int32_t *rows = piece->part->compressed->rows;
  for (walk->slot++; walk->slot < source->rows;) {
    const int64_t wanted = ck_piece_row(piece, walk->slot);
    walk->at = ck_lower_bound(rows, walk->at, walk->end, wanted);
    if (walk->at == walk->end)
      return false;
    if (source->kept == NULL) {
      walk->slot += rows[walk->at] - wanted;
      return walk->slot < source->rows;
    }
    if (rows[walk->at] == wanted)
      return true;
    walk->slot =
        ck_lower_bound(source->kept, walk->slot, source->rows, piece->part->first + rows[walk->at]);
  }
  return false;
}

void ck_read_csc(const ck_piece *piece, int32_t threads, ck_matrix host) {
  const int64_t rows = piece->source.rows;
  const double *values = piece->part->compressed->values;
  threads = ck_threads_for(threads, (double)(rows + 64) * host.columns);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < rows; i++)
    memset(ck_cell_address(&host, i, 0), 0, (size_t)(host.columns * ck_dtype_size(host.type)));
  CK_PARALLEL_FOR(threads)
  for (int32_t j = 0; j < host.columns; j++)
    for (column_walk walk = walk_of(piece, j); next_entry(&walk);)
      ck_cell_write(host.cells, host.type, walk.slot * host.columns + j, values[walk.at]);
}

void ck_csc_find_nonfinite(const ck_piece *piece, ck_dtype type, int32_t *faults) {
  const double *values = piece->part->compressed->values;
  for (int32_t j = piece->source.columns - 1; j >= 0; j--)
    for (column_walk walk = walk_of(piece, j); next_entry(&walk);)
      if (!isfinite(ck_as_held(type, values[walk.at])))
        faults[walk.slot] = j;
}
