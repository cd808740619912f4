// Reads rows from a file. A thread takes one rectangular chunk of cells at a time: it reads the
// bytes into a buffer that stays in its cache, and converts them from there.
#include "core/io/file.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/io/disk.h"
#include "core/io/file_header.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"

#include <string.h>

enum {
  BUFFER_BYTES = 1 << 18,
  BUFFER_SLACK = 64, // for the length that precedes a row
  MAX_THREADS = 128,
  CHUNK_COLUMNS = 8,        // in a file stored by column: as doubles they fill a cache line
  BATCH = 256,              // cells converted at a time
  NEAR_BYTES = 4096,        // a shorter gap between wanted rows costs less to read than to skip
  NEAR_COLUMN_BYTES = 1024, // likewise if only some columns are wanted, so that little else is read
  POLL_CHUNKS = 256,        // that each thread reads between two checks for an interrupt
  RAGGED = -3               // a result besides those of disk.h: a row has the wrong length
};

typedef struct {
  const ck_file *file;
  const ck_piece *piece;
  ck_matrix host;
  int handle;
  int64_t row_bytes;   // from a cell to the one below it
  int64_t buffer_rows; // how many of the file's rows of a chunk fit into a buffer
  int64_t near_bytes;  // the longest gap that is read along with the cells around it
} file_job;

// Rows of the piece, and columns of the source.
typedef struct {
  int64_t first;
  int64_t end;
  int32_t column;
  int32_t columns;
  // In a file stored by row, the stored columns from `left` to before `right` are read for them.
  int64_t left;
  int64_t right;
} file_chunk;

static int64_t stored_column(const ck_file *file, int32_t column) {
  return file->stored_columns == NULL ? column : file->stored_columns[column];
}

// The number of columns in a file that is stored by row.
static int64_t row_length(const ck_layout *layout) {
  return (layout->step - layout->prefix) / layout->size;
}

#define WIDEN(type, number)                                                                        \
  CK_OMP(simd)                                                                                     \
  for (int64_t i = 0; i < count; i++) {                                                            \
    type cell;                                                                                     \
    memcpy(&cell, raw + i * (int64_t)sizeof cell, sizeof cell);                                    \
    out[i] = (double)(number);                                                                     \
  }                                                                                                \
  return

#define TYPE_CODE(kind, size) ((kind)*16 + (size))

static void widen(const ck_layout *layout, const unsigned char *raw, int64_t count, double *out) {
  switch (TYPE_CODE(layout->kind, layout->size)) {
  case TYPE_CODE('f', 2):
    WIDEN(ck_half, ck_half_number(cell));
  case TYPE_CODE('f', 4):
    WIDEN(float, cell);
  case TYPE_CODE('f', 8):
    WIDEN(double, cell);
  case TYPE_CODE('i', 1):
    WIDEN(int8_t, cell);
  case TYPE_CODE('i', 2):
    WIDEN(int16_t, cell);
  case TYPE_CODE('i', 4):
    WIDEN(int32_t, cell);
  case TYPE_CODE('i', 8):
    WIDEN(int64_t, cell);
  case TYPE_CODE('u', 1):
    WIDEN(uint8_t, cell);
  case TYPE_CODE('u', 2):
    WIDEN(uint16_t, cell);
  case TYPE_CODE('u', 4):
    WIDEN(uint32_t, cell);
  case TYPE_CODE('u', 8):
    WIDEN(uint64_t, cell);
  default:
    WIDEN(uint8_t, cell != 0);
  }
}

// Writes `count` stored cells to the host's matrix, from (row, column) on and `step` cells apart.
static void convert(const file_job *job, const unsigned char *raw, int64_t count, int64_t row,
                    int64_t column, int64_t step) {
  const ck_file *file = job->file;
  const ck_layout *layout = &file->layout;
  const int64_t size = ck_dtype_size(job->host.type);
  const bool marks_missing = !isnan(file->missing);
  char *to = ck_cell_address(&job->host, row, column);
  if (step == 1 && !marks_missing && layout->kind == 'f' && layout->size == size) {
    memcpy(to, raw, (size_t)(count * size));
    return;
  }
  if (step == 1 && !marks_missing && !ck_is_narrow(&job->host)) {
    widen(layout, raw, count, job->host.values + row * job->host.columns + column);
    return;
  }
  for (int64_t done = 0; done < count; done += BATCH) {
    const int64_t batch = ck_min(BATCH, count - done);
    double cells[BATCH];
    widen(layout, raw + done * layout->size, batch, cells);
    for (int64_t i = 0; marks_missing && i < batch; i++)
      cells[i] = cells[i] == file->missing ? (double)NAN : cells[i];
    ck_store_cells(cells, batch, to + done * step * size, job->host.type, step);
  }
}

static void to_host_order(const ck_layout *layout, unsigned char *raw, int64_t bytes) {
  if (layout->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) || layout->size == 1)
    return;
  for (int64_t at = 0; at < bytes; at += layout->size)
    for (int64_t low = at, high = at + layout->size - 1; low < high; low++, high--) {
      const unsigned char byte = raw[low];
      raw[low] = raw[high];
      raw[high] = byte;
    }
}

// The end of the rows from `first` on that lie close enough together to be fetched in one read, if
// `width` bytes of each are wanted.
static int64_t end_of_near(const file_job *job, int64_t first, int64_t end, int64_t width) {
  const int32_t *kept = job->piece->source.kept;
  if (kept == NULL)
    return job->row_bytes - width <= job->near_bytes ? end : first + 1;
  int64_t i = first + 1;
  while (i < end && kept[i] - kept[first] < job->buffer_rows &&
         (kept[i] - kept[i - 1]) * job->row_bytes - width <= job->near_bytes)
    i++;
  return i;
}

// The part of a chunk with the columns from `column` on that one read can fetch, if it starts at
// the stored column `left`. It has no columns if the first is too far from there.
static file_chunk near_columns(const file_job *job, file_chunk chunk, int32_t column,
                               int64_t left) {
  const int32_t *stored_columns = job->file->stored_columns;
  const int32_t most = chunk.column + chunk.columns - column;
  if (stored_columns == NULL)
    return (file_chunk){chunk.first, chunk.end, column, most, left, left + most};
  const int64_t size = job->file->layout.size;
  file_chunk run = {chunk.first, chunk.end, column, 0, left, left};
  for (; run.columns < most; run.columns++) {
    const int64_t next = stored_columns[column + run.columns];
    if (next < run.right || (next - run.right) * size > job->near_bytes ||
        (next + 1 - left) * size > BUFFER_BYTES)
      break;
    run.right = next + 1;
  }
  return run;
}

// The end of the rows from `first` on that follow one another in the file.
static int64_t end_of_adjacent(const file_job *job, int64_t first, int64_t end) {
  const int32_t *kept = job->piece->source.kept;
  int64_t i = kept == NULL ? end : first + 1;
  while (i < end && kept[i] - kept[i - 1] == 1)
    i++;
  return i;
}

// Converts the wanted cells of one row. `raw` starts at its stored column `run.left`.
static void convert_row(const file_job *job, file_chunk run, const unsigned char *raw,
                        int64_t row) {
  const ck_file *file = job->file;
  const int32_t together = run.right - run.left == run.columns ? run.columns : 1;
  for (int32_t j = run.column; j < run.column + run.columns; j += together)
    convert(job, raw + (stored_column(file, j) - run.left) * file->layout.size, together, row, j,
            1);
}

static int read_by_row(const file_job *job, file_chunk run, unsigned char *buffer) {
  const ck_layout *layout = &job->file->layout;
  const int64_t top = ck_piece_row(job->piece, run.first);
  const int64_t last = (ck_piece_row(job->piece, run.end - 1) - top) * layout->step;
  const int32_t prefix = run.left == 0 ? layout->prefix : 0;
  const int64_t width = (run.right - run.left) * layout->size;
  const int64_t offset = layout->offset + top * layout->step + run.left * layout->size;
  const int result = ck_disk_read(job->handle, offset - prefix, prefix + last + width, buffer);
  if (result != 0)
    return result;
  for (int64_t at = 0; prefix > 0 && at <= last; at += layout->step)
    if (ck_little_endian(buffer + at, prefix) != row_length(layout))
      return RAGGED;
  to_host_order(layout, buffer + prefix, last + width);
  const bool whole_rows =
      run.columns == job->host.columns && (int64_t)run.columns * layout->size == layout->step;
  for (int64_t i = run.first, end = 0; i < run.end; i = end) {
    const unsigned char *raw = buffer + prefix + (ck_piece_row(job->piece, i) - top) * layout->step;
    end = whole_rows ? end_of_adjacent(job, i, run.end) : i + 1;
    if (whole_rows)
      convert(job, raw, (end - i) * run.columns, i, 0, 1);
    else
      convert_row(job, run, raw, i);
  }
  return 0;
}

static int read_by_column(const file_job *job, file_chunk run, unsigned char *buffer) {
  const ck_layout *layout = &job->file->layout;
  const int64_t top = ck_piece_row(job->piece, run.first);
  const int64_t bytes = (ck_piece_row(job->piece, run.end - 1) - top + 1) * layout->size;
  for (int32_t j = 0; j < run.columns; j++) {
    const int64_t stored = stored_column(job->file, run.column + j);
    const int64_t offset = layout->offset + stored * layout->step + top * layout->size;
    const int result = ck_disk_read(job->handle, offset, bytes, buffer + j * bytes);
    if (result != 0)
      return result;
  }
  to_host_order(layout, buffer, run.columns * bytes);
  for (int64_t i = run.first, end = 0; i < run.end; i = end) {
    const unsigned char *raw = buffer + (ck_piece_row(job->piece, i) - top) * layout->size;
    end = end_of_adjacent(job, i, ck_min(i + BATCH, run.end));
    for (int32_t j = 0; j < run.columns; j++)
      convert(job, raw + j * bytes, end - i, i, run.column + j, job->host.columns);
  }
  return 0;
}

static int read_near_rows(const file_job *job, file_chunk chunk, unsigned char *buffer) {
  const ck_layout *layout = &job->file->layout;
  const int64_t width = (layout->by_column ? 1 : chunk.right - chunk.left) * layout->size;
  int result = 0;
  for (file_chunk run = chunk; run.first < chunk.end && result == 0; run.first = run.end) {
    run.end = end_of_near(job, run.first, chunk.end, width);
    result = layout->by_column ? read_by_column(job, run, buffer) : read_by_row(job, run, buffer);
  }
  return result;
}

// If rows are preceded by their lengths, a read starts there to check them, whatever is wanted.
static int read_chunk(const file_job *job, file_chunk chunk, unsigned char *buffer) {
  const ck_file *file = job->file;
  if (file->layout.by_column)
    return read_near_rows(job, chunk, buffer);
  bool checks_lengths = chunk.column == 0 && file->layout.prefix > 0;
  int result = 0;
  for (int32_t column = chunk.column; column < chunk.column + chunk.columns && result == 0;) {
    const file_chunk run =
        near_columns(job, chunk, column, checks_lengths ? 0 : stored_column(file, column));
    result = read_near_rows(job, run, buffer);
    column += run.columns;
    checks_lengths = false;
  }
  return result;
}

// Fails only for an interrupt. A read that went wrong is reported in *result.
static ck_status read_chunks(ck_backend *backend, const file_job *job, int32_t threads,
                             unsigned char *buffers, int *result) {
  const ck_layout *layout = &job->file->layout;
  const int64_t rows = job->piece->source.rows;
  const int32_t columns = job->host.columns;
  const int32_t width = layout->by_column ? CHUNK_COLUMNS : BUFFER_BYTES / layout->size;
  const int64_t across = ck_ceil_div(columns, width);
  const int64_t height = ck_min(job->buffer_rows, ck_ceil_div(rows, ck_ceil_div(threads, across)));
  const int64_t chunks = ck_ceil_div(rows, height) * across;
  int results[MAX_THREADS] = {0};
  for (int64_t done = 0, end = 0; done < chunks && *result == 0; done = end) {
    if (done > 0)
      CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    end = ck_min(chunks, done + (int64_t)POLL_CHUNKS * threads);
    CK_PARALLEL_DYNAMIC(threads)
    for (int64_t t = done; t < end; t++) {
      const int64_t thread = ck_thread_index();
      const int64_t first = t / across * height;
      const int32_t column = (int32_t)(t % across) * width;
      const file_chunk chunk = {.first = first,
                                .end = ck_min(first + height, rows),
                                .column = column,
                                .columns = (int32_t)ck_min(width, columns - column)};
      if (results[thread] == 0)
        results[thread] = read_chunk(job, chunk, buffers + thread * (BUFFER_BYTES + BUFFER_SLACK));
    }
    for (int32_t thread = 0; thread < threads && *result == 0; thread++)
      *result = results[thread];
  }
  return CK_OK;
}

static ck_status check_result(const ck_file *file, int result, ck_stamp now, ck_error *error) {
  if (result == RAGGED)
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "The file %s has rows of different lengths, or is not of the format that its "
                   "name says.",
                   file->label);
  if (result != 0)
    return ck_fail(error, CK_ERROR_ARGUMENT, "The file %s can no longer be read. %s.", file->label,
                   ck_disk_reason(result));
  if (now.bytes != file->stamp.bytes || (!file->is_mapped && now.modified != file->stamp.modified))
    return ck_fail(error, CK_ERROR_ARGUMENT, "The file %s has changed while it was in use.",
                   file->label);
  return CK_OK;
}

static ck_status read_file(ck_backend *backend, const ck_piece *piece, ck_matrix host) {
  const ck_file *file = (const ck_file *)piece->part->reader;
  const ck_layout *layout = &file->layout;
  file_job job = {.file = file, .piece = piece, .host = host};
  job.row_bytes = layout->by_column ? layout->size : layout->step;
  job.buffer_rows =
      ck_max(1, BUFFER_BYTES / (layout->by_column ? CHUNK_COLUMNS : 1) / job.row_bytes);
  job.near_bytes =
      layout->by_column || host.columns == row_length(layout) ? NEAR_BYTES : NEAR_COLUMN_BYTES;
  const int32_t threads = ck_threads_for((int32_t)ck_min(backend->threads, MAX_THREADS),
                                         2.0 * (double)piece->source.rows * host.columns);
  ck_arena arena = {0};
  unsigned char *buffers = ck_arena_alloc(&arena, threads, BUFFER_BYTES + BUFFER_SLACK);
  CK_TRY(ck_arena_check(&arena, backend->error));
  ck_stamp now = {0};
  int result = ck_disk_open(file->path, &job.handle, &now);
  ck_status status = CK_OK;
  if (result == 0) {
    status = read_chunks(backend, &job, threads, buffers, &result);
    result = result != 0 ? result : ck_disk_stamp(job.handle, &now);
    ck_disk_close(job.handle);
  }
  ck_arena_release(&arena);
  CK_TRY(status);
  return check_result(file, result, now, backend->error);
}

// A file that cannot be opened is reported by the first read.
void ck_file_start(ck_file *file) {
  ck_stamp now = {0};
  int handle = 0;
  if (ck_disk_open(file->path, &handle, &now) == 0)
    ck_disk_close(handle);
  file->stamp.modified = now.modified;
  file->reader.read = read_file;
}

ck_status ck_file_layout(const char *path, const char *extension, ck_layout *layout, int64_t *bytes,
                         ck_error *error) {
  unsigned char head[CK_HEADER_BYTES];
  ck_stamp stamp = {0};
  int handle = 0;
  int result = ck_disk_open(path, &handle, &stamp);
  const int64_t length = ck_min(stamp.bytes, CK_HEADER_BYTES);
  if (result == 0) {
    result = ck_disk_read(handle, 0, length, head);
    ck_disk_close(handle);
  }
  *bytes = stamp.bytes;
  if (result != 0)
    return ck_fail(error, CK_ERROR_ARGUMENT, "cannot be read. %s.", ck_disk_reason(result));
  return ck_parse_header(head, length, stamp.bytes, extension, layout, error);
}
