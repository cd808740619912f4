// The interface through which io/load.c reads files and other parts, and the helpers that readers
// share.
#ifndef CK_CORE_IO_READER_H
#define CK_CORE_IO_READER_H

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/math/dtype.h"

// A piece: a slice of a source whose rows all lie in one part.
typedef struct {
  const ck_part *part;
  ck_source source;
} ck_piece;

// The longest piece of at most `most` rows that starts at the row `first`.
static inline ck_piece ck_piece_at(const ck_source *source, int64_t first, int64_t most) {
  const ck_part *part = ck_source_part(source, first);
  const int64_t rows = ck_source_run(source, part, first, ck_min(most, source->rows - first));
  return (ck_piece){part, ck_source_slice(source, first, rows)};
}

// The number of a piece's row within its part.
static inline int64_t ck_piece_row(const ck_piece *piece, int64_t i) {
  const ck_source *source = &piece->source;
  return (source->kept == NULL ? source->first + i : source->kept[i]) - piece->part->first;
}

// The first member of a reader's own state, which no call changes. `read` fills a matrix on the
// host with the cells as they are stored, whatever the source's divisors. It may run on several
// threads at once.
struct ck_reader {
  ck_status (*read)(ck_backend *backend, const ck_piece *piece, ck_matrix host);
};

// Rounds `count` values to `type`, and writes them `step` cells apart.
void ck_store_cells(const double *values, int64_t count, void *to, ck_dtype type, int64_t step);

// Fills a matrix on the host from parts that have `columns`.
void ck_read_columns(const ck_source *source, int32_t threads, ck_matrix host);

#endif
