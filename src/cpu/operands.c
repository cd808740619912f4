// Rounds rows and centres to single precision, and lays the centres out in tiles.
#include "cpu/operands.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "cpu/int8_policy.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"
#include "cpu/prepared.h"
#include "cpu/quantise.h"
#include "cpu/row_access.h"
#include "cpu/sparse/assign.h"
#include "cpu/sparse/knn.h"
#include "cpu/state.h"
#include "cpu/yinyang_sizes.h"

// Rows are rounded in patches of this size. One that has to be copied first stays in the cache.
enum { PATCH_ROWS = 256, PATCH_COLUMNS = 64 };

// A kernel's `pack` reads up to this many cells past the last row.
enum { OVERREAD = 3 };

enum { CELLS_PER_POLL = 1 << 23 }; // for each thread

static inline double clamp(double value) {
  const double capped = value < CK_BOX ? value : CK_BOX;
  return capped > -CK_BOX ? capped : -CK_BOX;
}

// Moves cells into the frame, clamps them to CK_BOX and rounds them. The residual is measured from
// the clamped cells.
static inline void round_cells(const ck_kernel *kernel, ck_frame frame, int32_t columns,
                               const double *values, float *to, ck_rounding *sums) {
  enum { FEWEST_FOR_VECTORS = 8 };
  int32_t j = columns < FEWEST_FOR_VECTORS ? 0 : kernel->round(values, frame, columns, to, sums);
  ck_rounding own = *sums;
  for (; j < columns; j++) {
    const double framed = (values[j] - frame.origin[j]) * frame.scale;
    const double inside = clamp(framed);
    const float cell = fabs(inside) < CK_FLUSH_BELOW ? 0 : (float)inside;
    own.clamped |= inside != framed;
    own.square += (double)cell * cell;
    own.residual += (inside - cell) * (inside - cell);
    to[j] = cell;
  }
  *sums = own;
}

// Where the rounded rows of a matrix go. The arrays are indexed by slot.
typedef struct {
  ck_matrix matrix;
  ck_frame frame;
  float *cells;
  ck_rounded *rounded;
  ck_quantised *quantised; // or NULL
  float *panels;           // or NULL
  float if_clamped;        // multiplies the residual of a row that was clamped
} rounding_job;

// Rounds at most PATCH_ROWS rows. They go through `patch` unless the matrix has them as doubles.
static void round_patches(const ck_cpu *cpu, const rounding_job *job, ck_span span, double *patch) {
  const int32_t all = job->matrix.columns;
  const double *values = job->matrix.values;
  const int32_t most = values != NULL ? all : PATCH_COLUMNS;
  ck_rounding sums[PATCH_ROWS];
  memset(sums, 0, (size_t)span.count * sizeof *sums);
  for (int32_t column = 0; column < all; column += most) {
    const int32_t columns = (int32_t)ck_min(most, all - column);
    const ck_frame frame = {job->frame.origin + column, job->frame.scale};
    if (values == NULL)
      ck_copy_cells(&job->matrix, span, column, columns, patch, columns, 1);
    for (int64_t i = 0, slot = span.first; i < span.count; i++, slot++)
      round_cells(cpu->kernel, frame, columns,
                  values == NULL ? patch + i * columns : values + ck_span_row(span, slot) * all,
                  job->cells + slot * all + column, &sums[i]);
  }
  for (int64_t i = 0, slot = span.first; i < span.count; i++, slot++) {
    job->rounded[slot] = ck_rounded_of(sums[i].square, sums[i].residual);
    job->rounded[slot].residual *= sums[i].clamped ? job->if_clamped : 1;
  }
  if (job->quantised != NULL)
    ck_quantise_rows(ck_cpu_int8(cpu, all), job->cells + span.first * all, span.count, all,
                     job->quantised + span.first);
  if (job->panels != NULL)
    ck_store_panels(cpu, job->cells + span.first * all, job->quantised + span.first, span.count,
                    all, job->panels + span.first * ck_int8_steps(all));
}

static ck_status round_rows(const ck_backend *backend, const rounding_job *job, ck_span span) {
  const int32_t threads = ck_cpu_threads(backend, span.count * (job->matrix.columns + 8), 2);
  // Stored panels start at multiples of a panel's rows, so each patch must too.
  const int64_t multiple = job->panels == NULL ? 1 : CK_MAX_PANEL_ROWS;
  const int64_t rows =
      ck_clamp(ck_round_up(ck_ceil_div(span.count, threads), multiple), 1, PATCH_ROWS);
  const int64_t cells =
      job->matrix.values != NULL ? 0 : rows * ck_min(job->matrix.columns, PATCH_COLUMNS);
  ck_arena arena = {0};
  double *patches = ck_arena_alloc(&arena, threads * cells, sizeof(double));
  CK_TRY(ck_arena_check(&arena, backend->error));
  CK_PARALLEL_FOR(threads)
  for (int64_t done = 0; done < span.count; done += rows)
    round_patches((const ck_cpu *)backend, job,
                  (ck_span){span.first + done, ck_min(rows, span.count - done), span.list},
                  patches + ck_thread_index() * cells);
  ck_arena_release(&arena);
  return CK_OK;
}

ck_status ck_cpu_open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                           ck_planned_fit fit, ck_prepared_rows **prepared) {
  const ck_cpu *cpu = (const ck_cpu *)backend;
  const int64_t optional_bytes =
      ck_optional_row_bytes(matrix.columns, fit.spare_bytes / ck_max(matrix.rows, 1));
  ck_cpu_rows *rows = CK_ALLOC_HOST(scope, ck_cpu_rows, 1);
  CK_TRY(ck_scope_check(scope));
  *rows = (ck_cpu_rows){.matrix = matrix,
                        .frame = frame,
                        .mean_cells = ck_mean_row_cells(&matrix),
                        .bounds_bytes = optional_bytes};
  *prepared = (ck_prepared_rows *)rows;
  if (ck_is_compressed(&matrix))
    return CK_OK;
  const int64_t cells = matrix.rows * matrix.columns;
  rows->cells = CK_ALLOC(scope, float, cells + OVERREAD);
  rows->rounded = CK_ALLOC(scope, ck_rounded, matrix.rows);
  const bool stores_panels = ck_int8_stores_panels(cpu, matrix.columns, fit.k, optional_bytes);
  if (ck_int8_suits_rows(cpu, matrix.columns, fit.searches ? INT32_MAX : matrix.rows) &&
      (fit.k == 0 || ck_int8_suits_centres(cpu, matrix.columns, fit.k, stores_panels))) {
    rows->quantised = CK_ALLOC(scope, ck_quantised, matrix.rows);
    if (stores_panels) {
      rows->panels = CK_ALLOC(scope, float, ck_int8_steps(matrix.columns) * matrix.rows);
      rows->bounds_bytes -= ck_stored_row_bytes(matrix.columns);
    }
  }
  CK_TRY(ck_scope_check(scope));
  memset(rows->cells + cells, 0, OVERREAD * sizeof(float));
  return CK_OK;
}

ck_status ck_cpu_set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span) {
  const ck_cpu_rows *rows = (const ck_cpu_rows *)prepared;
  const rounding_job job = {rows->matrix,    rows->frame,  rows->cells, rows->rounded,
                            rows->quantised, rows->panels, INFINITY};
  return ck_is_compressed(&rows->matrix) ? CK_OK : round_rows(backend, &job, span);
}

// The constants of math/error_bound.h for single precision. A score is a sum of columns + 1 terms,
// each rounded at most columns + 1 times by 2^-24. Up to CK_MAX_COLUMNS those errors compound by
// less than 7%, which the factor 1.1 covers.
static ck_filter float_filter(int32_t columns) {
  return (ck_filter){.gamma = ((float)columns + 2) * 1.1F * 0x1p-24F,
                     .unit = 0x1p-23F,
                     .floor = sqrtf((float)columns) * (float)CK_FLUSH_BELOW * CK_REL_MARGIN};
}

static ck_status allocate_tiles(ck_scope *scope, ck_cpu_centres *centres, int32_t capacity,
                                bool rows_are_quantised) {
  const ck_cpu *cpu = (const ck_cpu *)scope->backend;
  const int64_t padded = ck_round_up(capacity, cpu->kernel->tile_centres);
  centres->cells = CK_ALLOC(scope, float, (int64_t)centres->columns *capacity);
  centres->tiles = CK_ALLOC(scope, float, (centres->columns + 1) * padded);
  centres->rounded = CK_ALLOC(scope, ck_rounded, padded);
  CK_TRY(ck_scope_check(scope));
  return rows_are_quantised &&
                 ck_int8_suits_centres(cpu, centres->columns, capacity, centres->for_stored_panels)
             ? ck_open_int8_tiles(scope, centres, capacity)
             : CK_OK;
}

ck_status ck_cpu_open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                              int32_t capacity, ck_prepared_centres **prepared) {
  const ck_cpu_rows *rows = (const ck_cpu_rows *)like;
  ck_cpu_centres *centres = CK_ALLOC_HOST(scope, ck_cpu_centres, 1);
  (void)backend;
  CK_TRY(ck_scope_check(scope));
  *centres = (ck_cpu_centres){.frame = rows->frame,
                              .columns = rows->matrix.columns,
                              .for_stored_panels = rows->panels != NULL,
                              .for_compressed = ck_is_compressed(&rows->matrix)};
  *prepared = (ck_prepared_centres *)centres;
  return centres->for_compressed
             ? ck_sparse_open_centres(scope, centres, capacity)
             : allocate_tiles(scope, centres, capacity, rows->quantised != NULL);
}

static void fill_tile(const ck_cpu_centres *centres, int64_t width, int64_t first) {
  const int64_t columns = centres->columns;
  const int64_t count = ck_min(width, centres->k - first);
  const float *cells = centres->cells + first * columns;
  float *tile = centres->tiles + first * (columns + 1);
  if (count < width)
    memset(tile, 0, (size_t)(width * (columns + 1)) * sizeof *tile);
  for (int64_t c = 0; c < width; c++)
    tile[c] = c < count ? ck_bias_at(centres, first + c) : CK_PADDING_SCORE;
  for (int64_t j = 0; j < columns; j++)
    for (int64_t c = 0; c < count; c++)
      tile[(j + 1) * width + c] = -cells[c * columns + j];
}

// A negative residual marks a clamped centre until the largest residual is known.
static void find_worst(ck_cpu_centres *centres) {
  ck_rounded *worst = &centres->filter.worst;
  centres->clamped = false;
  for (int32_t c = 0; c < centres->k; c++) {
    ck_rounded *rounded = &centres->rounded[c];
    worst->square = fmaxf(worst->square, rounded->square);
    worst->residual = fmaxf(worst->residual, fabsf(rounded->residual));
    if (rounded->residual < 0) {
      rounded->residual = INFINITY;
      centres->clamped = true;
    }
  }
}

// Rounds the centres at the positions from `first`, a multiple of a tile's, to before `end`.
static ck_status fill_tiles(ck_backend *backend, const ck_cpu_centres *centres, int64_t first,
                            int64_t end) {
  const ck_cpu *cpu = (const ck_cpu *)backend;
  const rounding_job job = {
      centres->matrix, centres->frame, centres->cells, centres->rounded, NULL, NULL, -1};
  CK_TRY(round_rows(backend, &job, (ck_span){first, end - first, centres->order}));
  const int64_t width = cpu->kernel->tile_centres;
  const int32_t threads = ck_cpu_threads(backend, (end - first) * centres->columns, 3);
  CK_PARALLEL_FOR(threads)
  for (int64_t position = first; position < end; position += width) {
    fill_tile(centres, width, position);
    if (centres->quantised)
      ck_fill_int8_tile(cpu, centres, position);
  }
  return CK_OK;
}

// A search's samples can be so many that this must poll.
static ck_status round_centres(ck_backend *backend, ck_cpu_centres *centres) {
  const ck_cpu *cpu = (const ck_cpu *)backend;
  const int64_t step =
      ck_round_up(ck_ceil_div((int64_t)CELLS_PER_POLL * backend->threads, centres->columns + 8),
                  cpu->kernel->tile_centres);
  centres->quantised =
      centres->int8_tiles != NULL &&
      ck_int8_suits_centres(cpu, centres->columns, centres->k, centres->for_stored_panels);
  for (int64_t first = 0; first < centres->k; first += step) {
    if (first > 0)
      CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    CK_TRY(fill_tiles(backend, centres, first, ck_min(first + step, centres->k)));
  }
  centres->filter = float_filter(centres->columns);
  find_worst(centres);
  return CK_OK;
}

ck_status ck_cpu_set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                             const int32_t *order) {
  ck_cpu_centres *centres = (ck_cpu_centres *)prepared;
  centres->matrix = matrix;
  centres->k = (int32_t)matrix.rows;
  centres->order = order;
  if (!centres->for_compressed)
    return round_centres(backend, centres);
  ck_sparse_set_centres(backend, centres);
  return CK_OK;
}

ck_status ck_cpu_open_samples(ck_backend *backend, ck_scope *scope, ck_samples_args args,
                              ck_prepared_centres **prepared) {
  ck_cpu_centres *samples = CK_ALLOC_HOST(scope, ck_cpu_centres, 1);
  CK_TRY(ck_scope_check(scope));
  *samples = (ck_cpu_centres){.frame = args.frame,
                              .columns = args.matrix.columns,
                              .dot = args.dot,
                              .matrix = args.matrix,
                              .k = (int32_t)args.positions.count,
                              .order = args.positions.list};
  *prepared = (ck_prepared_centres *)samples;
  if (ck_is_compressed(&args.matrix))
    return ck_sparse_open_samples(scope, samples);
  CK_TRY(
      allocate_tiles(scope, samples, samples->k,
                     ck_int8_suits_rows((const ck_cpu *)backend, samples->columns, args.queries)));
  return round_centres(backend, samples);
}
