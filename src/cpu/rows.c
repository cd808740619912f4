// The operations that read or rewrite each row once.
#include "cpu/rows.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"
#include "cpu/kernels/entries.h"
#include "cpu/row_access.h"
#include "cpu/sparse/paired_distances.h"
#include "cpu/state.h"

// A patch of this many rows and columns is transposed inside the first-level cache.
enum { ROWS = 128, COLUMNS = 16 };

static void load_patch(const ck_source *source, int64_t first, int64_t rows, int32_t column,
                       const ck_matrix *matrix) {
  const int32_t columns = (int32_t)ck_min(COLUMNS, matrix->columns - column);
  void *corner = ck_cell_address(matrix, first, column);
  if (!ck_is_narrow(matrix)) {
    ck_source_read(source, first, rows, column, columns, corner, matrix->columns, 1);
    return;
  }
  double wide[ROWS * COLUMNS];
  ck_source_read(source, first, rows, column, columns, wide, COLUMNS, 1);
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++)
      ck_cell_write(corner, matrix->type, i * matrix->columns + j, wide[i * COLUMNS + j]);
}

ck_status ck_cpu_load(ck_backend *backend, const ck_source *source, ck_span span,
                      ck_matrix matrix) {
  const int64_t end = span.first + span.count;
  const int32_t threads = ck_cpu_threads(backend, span.count * matrix.columns, 2);
  CK_PARALLEL_FOR(threads)
  for (int64_t first = span.first; first < end; first += ROWS)
    for (int32_t j = 0; j < matrix.columns; j += COLUMNS)
      load_patch(source, first, ck_min(ROWS, end - first), j, &matrix);
  return CK_OK;
}

// Where a row starts among the values of a matrix that has them.
static int64_t first_value(const ck_matrix *matrix, int64_t row) {
  return ck_is_compressed(matrix) ? matrix->starts[row] : row * matrix->columns;
}

// For compressed rows. It runs on one thread, since a private copy of the ranges for each thread
// could be far larger than the entries.
static void ranges_of_entries(const ck_matrix *matrix, ck_span span, ck_range *ranges) {
  for (int64_t i = matrix->starts[span.first]; i < matrix->starts[span.first + span.count]; i++) {
    ck_range *range = &ranges[matrix->indices[i]];
    *range = ck_range_join(*range, ck_range_of(matrix->values[i]));
  }
}

ck_status ck_cpu_column_ranges(ck_backend *backend, ck_matrix matrix, ck_span span,
                               ck_range *ranges) {
  if (ck_is_compressed(&matrix)) {
    ranges_of_entries(&matrix, span, ranges);
    return CK_OK;
  }
  const int32_t threads = ck_cpu_threads(backend, span.count * matrix.columns, 4);
  const int64_t stride = ck_round_up(matrix.columns, 16); // threads share no cache line
  ck_arena arena = {0};
  ck_range *all = ck_arena_alloc(&arena, threads * stride, sizeof *all);
  CK_TRY(ck_arena_check(&arena, backend->error));
  CK_PARALLEL_FOR(threads)
  for (int32_t t = 0; t < threads; t++) {
    const ck_span share = ck_cpu_share(span, t, threads);
    ck_range *own = all + t * stride;
    memcpy(own, ranges, (size_t)matrix.columns * sizeof *own);
    for (int64_t i = share.first; i < share.first + share.count; i++) {
      const double *row = ck_dense_row(&matrix, i, 0);
      for (int32_t j = 0; j < matrix.columns; j++)
        own[j] = ck_range_join(own[j], ck_range_of(row[j]));
    }
  }
  for (int32_t t = 0; t < threads; t++)
    for (int32_t j = 0; j < matrix.columns; j++)
      ranges[j] = ck_range_join(ranges[j], all[t * stride + j]);
  ck_arena_release(&arena);
  return CK_OK;
}

ck_status ck_cpu_rescale(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift) {
  double *values = matrix.values + first_value(&matrix, span.first);
  const int64_t cells =
      first_value(&matrix, span.first + span.count) - first_value(&matrix, span.first);
  const int32_t threads = ck_cpu_threads(backend, cells, 2);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = 0; i < cells; i++)
    values[i] = ck_scale(values[i], shift);
  return CK_OK;
}

// Zeros add nothing to a length, so a row's entries are normalised as a vector of their own.
static bool make_unit(const ck_matrix *matrix, int64_t row, bool is_mean) {
  if (ck_is_narrow(matrix) && !ck_is_compressed(matrix))
    return ck_set_length(matrix, row);
  const int64_t first = first_value(matrix, row);
  return ck_make_unit(matrix->values + first, (int32_t)(first_value(matrix, row + 1) - first),
                      is_mean);
}

ck_status ck_cpu_normalise(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row) {
  const int32_t threads = ck_cpu_threads(backend, span.count * ck_mean_row_cells(&matrix), 8);
  CK_PARALLEL_FOR(threads)
  for (int64_t i = span.first; i < span.first + span.count; i++) {
    const bool is_mean = zero_row == NULL;
    if (!make_unit(&matrix, i, is_mean) && !is_mean) {
      CK_OMP(critical(ck_zero_row))
      *zero_row = (int32_t)ck_min(*zero_row, i);
    }
  }
  return CK_OK;
}

ck_status ck_cpu_gather(ck_backend *backend, ck_matrix matrix, ck_span span, double *to) {
  const int32_t threads = ck_cpu_threads(backend, span.count * matrix.columns, 1);
  CK_PARALLEL_FOR(threads)
  for (int64_t slot = span.first; slot < span.first + span.count; slot++)
    memcpy(to + slot * matrix.columns, ck_dense_row(&matrix, ck_span_row(span, slot), 0),
           (size_t)matrix.columns * sizeof *to);
  return CK_OK;
}

ck_status ck_cpu_transpose(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to) {
  enum { LINE = 8 }; // rows at a time, which fill a cache line of `to`
  const int32_t threads = ck_cpu_threads(backend, matrix.rows * matrix.columns, 3);
  CK_PARALLEL_FOR(threads)
  for (int64_t first = 0; first < matrix.rows; first += LINE)
    for (int64_t j = 0; j < matrix.columns; j++)
      for (int64_t i = first; i < ck_min(first + LINE, matrix.rows); i++)
        to[j * matrix.rows + i] = ck_scale(matrix.values[i * matrix.columns + j], shift);
  return CK_OK;
}

ck_status ck_cpu_farthest(ck_backend *backend, ck_farthest_args args) {
  (void)backend;
  memset(args.farthest, 0, (size_t)args.k * sizeof *args.farthest);
  for (int32_t row = 0; row < args.rows; row++) {
    const ck_pair pair = {row, args.labels[row], args.distances[row]};
    if (pair.distance > args.farthest[pair.id].distance &&
        (args.weights == NULL || args.weights[row] > 0))
      args.farthest[pair.id] = pair;
  }
  return CK_OK;
}

// A reference distance is one chain of dependent additions, so four rows are interleaved to hide
// the latency.
ck_status ck_cpu_paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span) {
  enum { CHAINS = CK_SCRATCH_ROWS };
  if (ck_is_compressed(&paired.matrix))
    return ck_sparse_paired_distances(backend, paired, span);
  const int64_t columns = paired.matrix.columns;
  const int64_t end = span.first + span.count;
  const int32_t threads = ck_cpu_threads(backend, span.count * columns, 2);
  CK_PARALLEL_FOR(threads)
  for (int64_t first = span.first; first < end; first += CHAINS) {
    const double *rows[CHAINS];
    const double *centres[CHAINS];
    double sums[CHAINS] = {0};
    for (int i = 0; i < CHAINS; i++) {
      const int64_t slot = ck_min(first + i, end - 1);
      rows[i] = ck_dense_row(&paired.matrix, ck_span_row(span, slot), i);
      centres[i] = paired.centres + (paired.labels == NULL ? 0 : paired.labels[slot] * columns);
    }
    for (int64_t j = 0; j < columns; j++) {
      UNROLLED
      for (int i = 0; i < CHAINS; i++) {
        const double gap = rows[i][j] - centres[i][j];
        sums[i] += gap * gap;
      }
    }
    for (int i = 0; i < CHAINS && first + i < end; i++)
      ck_record_distance(&paired, first + i, sums[i]);
  }
  return CK_OK;
}
