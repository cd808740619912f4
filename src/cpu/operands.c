// Rounds rows and centres to single precision, in the panels and tiles that the kernels read.
#include "cpu/operands.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"
#include "cpu/prepared.h"
#include "cpu/row_access.h"
#include "cpu/sparse/assign.h"
#include "cpu/state.h"

// A slice of tiles stays within this size, unless one tile is larger.
enum { SLICE_BYTES = 128 << 10 };

static inline double clamp(double value) {
  const double capped = value < CK_BOX ? value : CK_BOX;
  return capped > -CK_BOX ? capped : -CK_BOX;
}

static inline float round_cell(double value) {
  return fabs(value) < CK_FLUSH_BELOW ? 0 : (float)value;
}

// Moves a vector into the frame, clamps it to CK_BOX and rounds it. Writes `sign` times each cell
// to `to`, `step` apart. The residual is measured from the clamped vector.
static ck_rounded round_vector(ck_frame frame, int64_t columns, const double *values, float sign,
                               float *to, int64_t step, bool *clamped) {
  double square = 0;
  double residual = 0;
  bool outside = false;
  for (int64_t j = 0; j < columns; j++) {
    const double framed = (values[j] - frame.origin[j]) * frame.scale;
    const double inside = clamp(framed);
    const float cell = round_cell(inside);
    outside |= inside != framed;
    square += (double)cell * cell;
    residual += (inside - cell) * (inside - cell);
    to[j * step] = sign * cell;
  }
  *clamped = outside;
  return ck_rounded_of(square, residual);
}

static void zero_lane(int64_t columns, float *to, int64_t step) {
  for (int64_t j = 0; j < columns; j++)
    to[j * step] = 0;
}

ck_status ck_cpu_open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                           ck_prepared_rows **prepared) {
  ck_cpu_rows *rows = CK_ALLOC_HOST(scope, ck_cpu_rows, 1);
  CK_TRY(ck_scope_check(scope));
  *rows = (ck_cpu_rows){.matrix = matrix, .frame = frame, .mean_cells = ck_mean_row_cells(&matrix)};
  *prepared = (ck_prepared_rows *)rows;
  if (ck_is_compressed(&matrix))
    return CK_OK;
  const int64_t padded = ck_round_up(matrix.rows, ck_cpu_kernel(backend)->panel_rows);
  rows->panels = CK_ALLOC(scope, float, (padded * matrix.columns));
  rows->rounded = CK_ALLOC(scope, ck_rounded, matrix.rows);
  return ck_scope_check(scope);
}

ck_status ck_cpu_set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span) {
  const ck_cpu_rows *rows = (const ck_cpu_rows *)prepared;
  const ck_matrix matrix = rows->matrix;
  const int64_t width = ck_cpu_kernel(backend)->panel_rows;
  if (ck_is_compressed(&matrix))
    return CK_OK;
  const int32_t threads = ck_cpu_threads(backend, span.count * matrix.columns, 6);
  CK_PARALLEL_FOR(threads)
  for (int64_t first = span.first; first < span.first + span.count; first += width) {
    float *lane = rows->panels + first * matrix.columns;
    for (int64_t row = first; row < first + width; row++, lane++) {
      if (row >= matrix.rows) {
        zero_lane(matrix.columns, lane, width);
        continue;
      }
      bool clamped = false;
      ck_rounded *rounded = &rows->rounded[row];
      *rounded = round_vector(rows->frame, matrix.columns, ck_dense_row(&matrix, row, 0), 1, lane,
                              width, &clamped);
      if (clamped)
        rounded->residual = INFINITY;
    }
  }
  return CK_OK;
}

// The constants of math/error_bound.h for single precision. A score is a sum of columns + 1 terms,
// each rounded at most columns + 1 times by 2^-24. Up to CK_MAX_COLUMNS those errors compound by
// less than 7%, which the factor 1.1 covers.
static ck_filter float_filter(int32_t columns) {
  return (ck_filter){.gamma = ((float)columns + 2) * 1.1F * 0x1p-24F,
                     .unit = 0x1p-23F,
                     .floor = sqrtf((float)columns) * (float)CK_FLUSH_BELOW * CK_REL_MARGIN};
}

ck_status ck_cpu_open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                              int32_t capacity, ck_prepared_centres **prepared) {
  const ck_cpu_rows *rows = (const ck_cpu_rows *)like;
  ck_cpu_centres *centres = CK_ALLOC_HOST(scope, ck_cpu_centres, 1);
  CK_TRY(ck_scope_check(scope));
  *centres = (ck_cpu_centres){.frame = rows->frame,
                              .columns = rows->matrix.columns,
                              .for_compressed = ck_is_compressed(&rows->matrix)};
  *prepared = (ck_prepared_centres *)centres;
  if (centres->for_compressed)
    return ck_sparse_open_centres(scope, centres, capacity);
  const int64_t padded = ck_round_up(capacity, ck_cpu_kernel(backend)->tile_centres);
  centres->tiles = CK_ALLOC(scope, float, (centres->columns + 1) * padded);
  centres->rounded = CK_ALLOC(scope, ck_rounded, padded);
  return ck_scope_check(scope);
}

ck_status ck_cpu_set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                             const int32_t *order) {
  ck_cpu_centres *centres = (ck_cpu_centres *)prepared;
  const int32_t k = (int32_t)matrix.rows;
  centres->values = matrix.values;
  centres->k = k;
  centres->order = order;
  if (centres->for_compressed) {
    ck_sparse_set_centres(backend, centres);
    return CK_OK;
  }
  const int64_t columns = centres->columns;
  const int64_t width = ck_cpu_kernel(backend)->tile_centres;
  const int64_t padded = ck_round_up(k, width);
  const int32_t threads = ck_cpu_threads(backend, k * columns, 6);
  CK_PARALLEL_FOR(threads)
  for (int64_t c = 0; c < padded; c++) {
    float *lane = centres->tiles + c / width * width * (columns + 1) + c % width;
    if (c >= k) {
      *lane = CK_PADDING_SCORE;
      zero_lane(columns, lane + width, width);
      continue;
    }
    bool clamped = false;
    ck_rounded *rounded = &centres->rounded[c];
    *rounded = round_vector(centres->frame, columns,
                            ck_dense_row(&matrix, ck_centre_at(order, (int32_t)c), 0), -1,
                            lane + width, width, &clamped);
    *lane = rounded->square / 2;
    if (clamped) // a negative residual marks it until the largest residual is known
      rounded->residual = -rounded->residual;
  }
  centres->filter = float_filter(centres->columns);
  ck_rounded *worst = &centres->filter.worst;
  for (int32_t c = 0; c < k; c++) {
    ck_rounded *rounded = &centres->rounded[c];
    worst->square = fmaxf(worst->square, rounded->square);
    worst->residual = fmaxf(worst->residual, fabsf(rounded->residual));
    if (rounded->residual < 0)
      rounded->residual = INFINITY;
  }
  return CK_OK;
}

ck_tiles ck_tile_slice(const ck_cpu_operands *operands, int32_t tile, int32_t end) {
  const int32_t width = operands->kernel->tile_centres;
  const int64_t cells = ((int64_t)operands->columns + 1) * width;
  const int64_t most =
      ck_clamp(SLICE_BYTES / CK_BYTES(operands->centres.tiles, cells), 1, CK_SLICE_TILES);
  return (ck_tiles){operands->centres.tiles + tile * cells, operands->columns, tile * width,
                    (int32_t)ck_min(most, end - tile)};
}

// Rounds the original rows again instead of copying from the stored panels. An original row is
// contiguous, while a row of a panel touches one cache line for each column.
void ck_pack_rounded(const ck_cpu_operands *operands, ck_span span, const int32_t *slots,
                     int32_t count, float *panel) {
  const int64_t width = operands->kernel->panel_rows;
  const int64_t columns = operands->columns;
  const ck_frame frame = operands->rows.frame;
  for (int32_t lane = 0; lane < count; lane++) {
    const int64_t row = ck_span_row(span, slots[lane]);
    const double *values = ck_dense_row(&operands->rows.matrix, row, 0);
    const bool inside = operands->rows.rounded[row].residual < INFINITY;
    if (lane + 2 < count)
      ck_prefetch_row(operands->rows.matrix, ck_span_row(span, slots[lane + 2]));
    int64_t j =
        inside ? operands->kernel->round(values, frame, operands->columns, panel + lane) : 0;
    for (; j < columns; j++)
      panel[j * width + lane] = round_cell(clamp((values[j] - frame.origin[j]) * frame.scale));
  }
  for (int32_t lane = count; lane < width; lane++)
    zero_lane(columns, panel + lane, width);
}

void ck_pack_exact(const ck_cpu_operands *operands, ck_span span, const int32_t *slots,
                   int32_t count, double *panel) {
  const int64_t columns = operands->columns;
  const int64_t width = operands->kernel->panel_rows;
  for (int32_t lane = 0; lane < width; lane++) {
    const double *values =
        ck_dense_row(&operands->rows.matrix, ck_span_row(span, slots[lane < count ? lane : 0]), 0);
    for (int64_t j = 0; j < columns; j++)
      panel[j * width + lane] = values[j];
  }
}
