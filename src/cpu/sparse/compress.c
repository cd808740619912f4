// Converts a source whose parts are in compressed sparse column (CSC) form to compressed rows
// (CSR).
#include "cpu/sparse/compress.h"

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
#include "core/math/dtype.h"
#include "cpu/kernels/kernel.h"
#include "cpu/state.h"

// Above one entry in this many cells the dense kernels are faster.
enum { CELLS_PER_ENTRY = 6 };

// In a search, a pair of entries in one column takes as long as so many terms of the dense filter.
// If all columns are alike, that favours the dense filter above one entry in 16 cells.
enum { TERMS_PER_ENTRY_PAIR = 256 };

// A thread reads a range of rows at a time. That starts with a binary search in every column, so
// the range is long enough to take about COLUMN_ENTRIES entries from each. MOST_ENTRIES keeps it
// short enough for the ends of its rows, where it writes, to stay in a cache.
enum { COLUMN_ENTRIES = 256, MOST_ENTRIES = 1 << 24 };

// One scan of the entries. It always counts them. If the matrix has `starts` but no `values` yet,
// it also counts each row's entries in starts[row + 1]. If it has both, it appends each entry to
// its row, whose current end is starts[row + 1].
typedef struct {
  const ck_source *source;
  ck_matrix matrix;
  const ck_part *part;
  // NULL unless the source has a list of kept rows. The part's row low + i is then used as the
  // source's rows from first_kept[i] to before first_kept[i + 1], which may be none or several.
  int32_t *first_kept;
  int64_t low;
} entry_scan;

// Points to the index of a column's first entry, which is followed by the index after its last.
static const int32_t *column_starts(const ck_csc *stored, int32_t column) {
  return stored->starts +
         (stored->stored_columns == NULL ? column : stored->stored_columns[column]);
}

static int64_t part_entries(const ck_source *source, const ck_part *part) {
  int64_t entries = 0;
  for (int32_t j = 0; j < source->columns; j++) {
    const int32_t *starts = column_starts(part->compressed, j);
    entries += starts[1] - starts[0];
  }
  return entries;
}

static int64_t row_in_part(const entry_scan *job, int64_t row) {
  return ck_source_original_row(job->source, row) - job->part->first;
}

static void put_entry(const ck_matrix *matrix, int64_t row, int32_t column, double value) {
  const int64_t at = matrix->starts[row + 1]++;
  if (matrix->values == NULL)
    return;
  matrix->indices[at] = column;
  matrix->values[at] = ck_as_held(matrix->type, value);
}

// Scans the entries of the span's rows, and returns their number.
static int64_t read_span(const entry_scan *job, ck_span span) {
  const ck_csc *stored = job->part->compressed;
  const int64_t end = span.first + span.count;
  const int64_t low = row_in_part(job, span.first);
  const int64_t high = row_in_part(job, end - 1);
  int64_t entries = 0;
  for (int32_t j = 0; j < job->source->columns; j++) {
    const int32_t *starts = column_starts(stored, j);
    for (int64_t at = ck_lower_bound(stored->rows, starts[0], starts[1], low);
         at < starts[1] && stored->rows[at] <= high; at++) {
      int64_t first = span.first + stored->rows[at] - low;
      int64_t after = first + 1;
      if (job->first_kept != NULL) {
        first = ck_max(job->first_kept[stored->rows[at] - job->low], span.first);
        after = ck_min(job->first_kept[stored->rows[at] - job->low + 1], end);
      }
      entries += after - first;
      for (int64_t row = first; job->matrix.starts != NULL && row < after; row++)
        put_entry(&job->matrix, row, j, ck_source_value(job->source, j, stored->values[at]));
    }
  }
  return entries;
}

static ck_status index_kept_rows(ck_arena *arena, entry_scan *job, ck_span span, ck_error *error) {
  job->low = row_in_part(job, span.first);
  const int64_t count = row_in_part(job, span.first + span.count - 1) - job->low + 1;
  job->first_kept = ck_arena_alloc(arena, count + 1, sizeof *job->first_kept);
  CK_TRY(ck_arena_check(arena, error));
  int64_t row = span.first;
  for (int64_t i = 0; i <= count; i++) {
    while (row < span.first + span.count && row_in_part(job, row) < job->low + i)
      row++;
    job->first_kept[i] = (int32_t)row;
  }
  return CK_OK;
}

static ck_status read_part(ck_arena *arena, const ck_backend *backend, entry_scan job, ck_span span,
                           int64_t *entries) {
  if (job.source->kept != NULL)
    CK_TRY(index_kept_rows(arena, &job, span, backend->error));
  const int64_t per_row = 1 + part_entries(job.source, job.part) / job.part->rows;
  const int64_t thread_rows =
      ck_ceil_div(ck_min((int64_t)COLUMN_ENTRIES * job.source->columns, MOST_ENTRIES), per_row);
  const int32_t threads = ck_cpu_threads(backend, span.count * per_row, 4);
  const int64_t step = ck_max(thread_rows, 4096) * threads;
  for (int64_t done = 0; done < span.count; done += step) {
    const ck_span block = {span.first + done, ck_min(step, span.count - done), NULL};
    if (backend->hooks != NULL)
      CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    CK_PARALLEL_FOR(threads)
    for (int32_t t = 0; t < threads; t++) {
      const ck_span share = ck_cpu_share(block, t, threads);
      const int64_t found = share.count > 0 ? read_span(&job, share) : 0;
      CK_OMP(atomic)
      *entries += found;
    }
  }
  return CK_OK;
}

static ck_status read_parts(const ck_backend *backend, const ck_source *source, ck_matrix matrix,
                            int64_t *entries) {
  *entries = 0;
  for (int64_t first = 0; first < source->rows;) {
    const entry_scan job = {
        .source = source, .matrix = matrix, .part = ck_source_part(source, first)};
    const ck_span span = {first, ck_source_run(source, job.part, first, source->rows - first),
                          NULL};
    ck_arena arena = {0};
    const ck_status status = read_part(&arena, backend, job, span, entries);
    ck_arena_release(&arena);
    CK_TRY(status);
    first += span.count;
  }
  return CK_OK;
}

// The pairs of entries that share a column.
static double entry_pairs(const ck_source *source) {
  double pairs = 0;
  for (int32_t j = 0; j < source->columns; j++) {
    double entries = 0;
    for (int32_t i = 0; i < source->n_parts; i++) {
      const int32_t *starts = column_starts(source->parts[i].compressed, j);
      entries += starts[1] - starts[0];
    }
    pairs += entries * entries;
  }
  return pairs;
}

// The density of the whole parts decides whether to compress, and not that of the rows in use, so
// that all slices of a source take the same form.
int64_t ck_cpu_compressed_bytes(const ck_backend *backend, const ck_source *source, int32_t k) {
  int64_t entries = 0;
  int64_t rows = 0;
  for (int32_t i = 0; i < source->n_parts; i++) {
    if (source->parts[i].compressed == NULL)
      return 0;
    entries += part_entries(source, &source->parts[i]);
    rows += source->parts[i].rows;
  }
  const double terms = (double)rows * (double)rows * source->columns;
  if (k == 0 ? entry_pairs(source) * TERMS_PER_ENTRY_PAIR > terms
             : entries * CELLS_PER_ENTRY > rows * source->columns)
    return 0;
  if (source->kept != NULL || source->rows < rows) {
    ck_error error;
    const ck_backend unpolled = {.error = &error, .threads = backend->threads};
    if (read_parts(&unpolled, source, (ck_matrix){0}, &entries) != CK_OK)
      return 0;
  }
  // A row takes its start, and its place in the sort of sparse/paired_distances.c. An entry takes
  // its column and its value. A cell of a centre takes its copy in a tile and its share of a list.
  enum { ROW_BYTES = 12, ENTRY_BYTES = 12, CELL_BYTES = 10, THREAD_BYTES = 512 << 10 };
  const int64_t line = (int64_t)source->columns + 4;
  return source->rows * ROW_BYTES + (source->kept == NULL ? 0 : 4 * rows) + entries * ENTRY_BYTES +
         (k + (int64_t)CK_MAX_PANEL_ROWS) * line * CELL_BYTES +
         backend->threads * (THREAD_BYTES + (CK_SCRATCH_ROWS + 1) * line * (int64_t)sizeof(double));
}

ck_status ck_cpu_compress(ck_backend *backend, ck_scope *scope, const ck_source *source,
                          ck_dtype precision, ck_matrix *matrix) {
  const int64_t columns = source->columns;
  *matrix = (ck_matrix){.rows = source->rows, .columns = source->columns, .type = precision};
  int64_t *starts = matrix->starts = CK_ALLOC(scope, int64_t, source->rows + 1);
  matrix->scratch = CK_ALLOC(scope, double, (columns * CK_SCRATCH_ROWS) * backend->threads);
  CK_TRY(ck_scope_check(scope));
  memset(starts, 0, (size_t)CK_BYTES(starts, source->rows + 1));
  int64_t entries = 0;
  CK_TRY(read_parts(backend, source, *matrix, &entries));
  for (int64_t row = 0, before = 0; row < source->rows; row++) {
    const int64_t count = starts[row + 1];
    starts[row + 1] = before;
    before += count;
  }
  matrix->indices = CK_ALLOC(scope, int32_t, entries);
  matrix->cells = matrix->values = CK_ALLOC(scope, double, entries);
  CK_TRY(ck_scope_check(scope));
  return read_parts(backend, source, *matrix, &entries);
}
