// The operations that read or rewrite each row once.
#include "cpu/rows.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/borrowed.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/topk.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/row_kernel.h"
#include "cpu/row_access.h"
#include "cpu/row_run.h"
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

static void widen_ranges(const ck_row_kernel *kernel, const ck_matrix *matrix, ck_span span,
                         ck_range *ranges) {
  ck_row_run run;
  double buffer[CK_RUN_ROWS];
  CK_FOR_RUNS(matrix, span, &run)
    for (int32_t j = 0; j < matrix->columns; j++)
      ranges[j] = ck_range_join(ranges[j],
                                kernel->range_of(ck_run_column(&run, j, buffer), run.span.count));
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
    widen_ranges(ck_cpu_kernel(backend)->rows, &matrix, share, own);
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

static void report_zero_row(int32_t *zero_row, int64_t row) {
  CK_OMP(critical(ck_zero_row))
  *zero_row = (int32_t)ck_min(*zero_row, row);
}

// The reference distance from each row of a run to its centre, as the kernel's `add_terms` finds
// it, or to the origin if `centres` is NULL.
static void run_distances(const ck_row_kernel *kernel, const ck_row_run *run, const double *centres,
                          const int64_t *offsets, double *sums) {
  static const double origin[CK_LIMB_GROUP] = {0};
  double buffers[CK_LIMB_GROUP][CK_RUN_ROWS];
  memset(sums, 0, (size_t)run->span.count * sizeof *sums);
  for (int32_t j = 0; j < run->matrix->columns; j += CK_LIMB_GROUP) {
    const ck_column_group group = ck_run_group(run, j, buffers);
    kernel->add_terms(&group, centres == NULL ? origin : centres + j, offsets, sums);
  }
}

// A borrowed row's ck_norm_of(), from the plain sum of its squares. If that lies between these
// limits, the row's largest cell is in the safe range, whatever the number of columns.
static ck_norm borrowed_norm(const ck_matrix *raw, int64_t row, double squares) {
  if (squares > ck_scale(1, 2 * CK_SAFE_LOW + 32) && squares < ck_scale(1, 2 * CK_SAFE_HIGH - 1))
    return (ck_norm){sqrt(squares), 0};
  double *cells = ck_scratch_row(raw, 0);
  ck_read_borrowed_row(raw, row, 0, raw->columns, cells);
  return ck_norm_of(cells, raw->columns, false);
}

static void set_borrowed_norms(const ck_row_kernel *kernel, const ck_matrix *matrix, ck_span span,
                               int32_t *zero_row) {
  int16_t *shifts = matrix->borrowed->row_shifts;
  ck_matrix raw = *matrix;
  raw.lengths = NULL;
  ck_row_run run;
  double squares[CK_RUN_ROWS];
  CK_FOR_RUNS(&raw, span, &run) {
    run_distances(kernel, &run, NULL, NULL, squares);
    for (int64_t i = 0, row = run.span.first; i < run.span.count; i++, row++) {
      const ck_norm norm = borrowed_norm(&raw, row, squares[i]);
      matrix->lengths[row] = norm.length;
      if (shifts != NULL)
        shifts[row] = (int16_t)norm.shift;
      if (norm.length == 0)
        report_zero_row(zero_row, row);
    }
  }
}

ck_status ck_cpu_normalise(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row) {
  const int32_t threads = ck_cpu_threads(backend, span.count * ck_mean_row_cells(&matrix), 8);
  const bool is_mean = zero_row == NULL;
  CK_PARALLEL_FOR(threads)
  for (int32_t t = 0; t < threads; t++) {
    const ck_span share = ck_cpu_share(span, t, threads);
    if (ck_is_borrowed(&matrix) && !is_mean) {
      set_borrowed_norms(ck_cpu_kernel(backend)->rows, &matrix, share, zero_row);
      continue;
    }
    for (int64_t i = share.first; i < share.first + share.count; i++)
      if (!make_unit(&matrix, i, is_mean) && !is_mean)
        report_zero_row(zero_row, i);
  }
  return CK_OK;
}

// Each cell of a borrowed row may be a cache miss.
ck_status ck_cpu_gather(ck_backend *backend, ck_matrix matrix, ck_span span, double *to) {
  const int64_t columns = matrix.columns;
  const int64_t end = span.first + span.count;
  const int32_t threads =
      ck_cpu_threads(backend, span.count * columns, ck_is_borrowed(&matrix) ? 8 : 1);
  const int64_t step = ck_clamp(span.count / threads, 1, ROWS);
  CK_PARALLEL_FOR(threads)
  for (int64_t first = span.first; first < end; first += step) {
    const ck_span part = {first, ck_min(step, end - first), span.list};
    if (!ck_is_compressed(&matrix)) {
      ck_copy_cells(&matrix, part, 0, matrix.columns, to + first * columns, columns, 1);
      continue;
    }
    for (int64_t slot = first; slot < first + part.count; slot++)
      memcpy(to + slot * columns, ck_dense_row(&matrix, ck_span_row(span, slot), 0),
             (size_t)columns * sizeof *to);
  }
  return CK_OK;
}

ck_status ck_cpu_transpose(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to) {
  enum { LINE = CK_CACHE_LINE / sizeof(double) }; // rows at a time, which fill a cache line of `to`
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

// A distance is not finite only if a borrowed cell has changed. It is then recorded as 0.
static void distances_by_column(const ck_row_kernel *kernel, const ck_paired_args *paired,
                                ck_span span) {
  ck_row_run run;
  int64_t offsets[CK_RUN_ROWS];
  double sums[CK_RUN_ROWS];
  CK_FOR_RUNS(&paired->matrix, span, &run) {
    const int64_t first = run.span.first;
    for (int64_t i = 0; paired->labels != NULL && i < run.span.count; i++)
      offsets[i] = (int64_t)paired->labels[first + i] * paired->matrix.columns;
    run_distances(kernel, &run, paired->centres, paired->labels == NULL ? NULL : offsets, sums);
    for (int64_t i = 0; i < run.span.count; i++)
      ck_record_distance(paired, first + i, sums[i] < INFINITY ? sums[i] : 0);
  }
}

// A reference distance is one chain of dependent additions, so four rows are interleaved to hide
// the latency.
static void distances_by_row(const ck_paired_args *paired, ck_span span) {
  enum { CHAINS = CK_SCRATCH_ROWS };
  const int64_t columns = paired->matrix.columns;
  const int64_t end = span.first + span.count;
  for (int64_t first = span.first; first < end; first += CHAINS) {
    const double *rows[CHAINS];
    const double *centres[CHAINS];
    double sums[CHAINS] = {0};
    for (int i = 0; i < CHAINS; i++) {
      const int64_t slot = ck_min(first + i, end - 1);
      rows[i] = ck_dense_row(&paired->matrix, ck_span_row(span, slot), i);
      centres[i] = paired->centres + (paired->labels == NULL ? 0 : paired->labels[slot] * columns);
    }
    for (int64_t j = 0; j < columns; j++) {
      UNROLLED
      for (int i = 0; i < CHAINS; i++) {
        const double gap = rows[i][j] - centres[i][j];
        sums[i] += gap * gap;
      }
    }
    for (int i = 0; i < CHAINS && first + i < end; i++)
      ck_record_distance(paired, first + i, sums[i]);
  }
}

ck_status ck_cpu_paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span) {
  if (ck_is_compressed(&paired.matrix))
    return ck_sparse_paired_distances(backend, paired, span);
  const int32_t threads = ck_cpu_threads(backend, span.count * paired.matrix.columns, 2);
  CK_PARALLEL_FOR(threads)
  for (int32_t t = 0; t < threads; t++) {
    const ck_span share = ck_cpu_share(span, t, threads);
    if (ck_is_borrowed(&paired.matrix))
      distances_by_column(ck_cpu_kernel(backend)->rows, &paired, share);
    else
      distances_by_row(&paired, share);
  }
  return CK_OK;
}
