// Rounds rows and centres to single precision, in the panels and tiles that the kernels read.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cpu/fetch.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"
#include "cpu/sparse/sparse.h"
#include "cpu/state.h"

static inline double clamp(double value) {
  const double below = value < CK_BOX ? value : CK_BOX;
  return below > -CK_BOX ? below : -CK_BOX;
}

static inline float round_cell(double value) {
  return fabs(value) < CK_FLOOR ? 0 : (float)value;
}

// Writes sign times the rounded cells `step` apart. The residual is that from the clamped vector.
static ck_rounded round_vector(const ck_cpu *cpu, const double *values, float sign, float *to,
                               int64_t step, bool *clamped) {
  double square = 0;
  double residual = 0;
  bool outside = false;
  for (int64_t j = 0; j < cpu->matrix.columns; j++) {
    const double framed = (values[j] - cpu->frame.origin[j]) * cpu->frame.scale;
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

static void zero_lane(const ck_cpu *cpu, float *to, int64_t step) {
  for (int64_t j = 0; j < cpu->matrix.columns; j++)
    to[j * step] = 0;
}

ck_status ck_cpu_set_rows(ck_backend *backend, ck_matrix matrix, ck_frame frame, ck_span span) {
  ck_cpu *cpu = (ck_cpu *)backend;
  const int64_t width = cpu->kernel->panel_rows;
  ck_scope *memory = &cpu->row_memory;
  if (span.first == 0) {
    (void)ck_scope_close(memory, CK_OK);
    cpu->matrix = matrix;
    cpu->frame = frame;
    cpu->capacity = 0;
    cpu->row_cells = ck_row_cells(&matrix);
  }
  if (ck_is_compressed(&matrix))
    return CK_OK;
  if (span.first == 0) {
    cpu->panels = CK_ALLOC(memory, float, ck_round_up(matrix.rows, width) * matrix.columns);
    cpu->rounded_rows = CK_ALLOC(memory, ck_rounded, matrix.rows);
    CK_TRY(ck_scope_check(memory));
  }
  const int32_t threads = ck_cpu_threads(backend, span.count * matrix.columns, 6);
  CK_PARALLEL_FOR(threads)
  for (int64_t first = span.first; first < span.first + span.count; first += width) {
    float *lane = cpu->panels + first * matrix.columns;
    for (int64_t row = first; row < first + width; row++, lane++) {
      if (row >= matrix.rows) {
        zero_lane(cpu, lane, width);
        continue;
      }
      bool clamped = false;
      ck_rounded *rounded = &cpu->rounded_rows[row];
      *rounded = round_vector(cpu, ck_row(&matrix, row, 0), 1, lane, width, &clamped);
      if (clamped)
        rounded->residual = INFINITY;
    }
  }
  return CK_OK;
}

// From the doubles, whose rows are contiguous: a row of a stored panel touches a line per column.
void ck_cpu_pack(const ck_cpu *cpu, ck_span span, const int32_t *slots, int32_t count,
                 float *panel) {
  const int64_t width = cpu->kernel->panel_rows;
  const int64_t columns = cpu->matrix.columns;
  const ck_frame frame = cpu->frame;
  for (int32_t lane = 0; lane < count; lane++) {
    const int64_t row = ck_span_row(span, slots[lane]);
    const double *values = ck_row(&cpu->matrix, row, 0);
    const bool inside = cpu->rounded_rows[row].residual < INFINITY;
    if (lane + 2 < count)
      ck_fetch_row(cpu->matrix, ck_span_row(span, slots[lane + 2]));
    int64_t j = inside ? cpu->kernel->round(values, frame, cpu->matrix.columns, panel + lane) : 0;
    for (; j < columns; j++)
      panel[j * width + lane] = round_cell(clamp((values[j] - frame.origin[j]) * frame.scale));
  }
  for (int32_t lane = count; lane < width; lane++)
    zero_lane(cpu, panel + lane, width);
}

// A score is a sum of columns + 1 terms, each rounded at most columns + 1 times by 2^-24. The
// errors compound by less than 7% up to CK_MAX_COLUMNS.
static ck_filter float_filter(int32_t columns) {
  return (ck_filter){.gamma = ((float)columns + 2) * 1.1F * 0x1p-24F,
                     .unit = 0x1p-23F,
                     .floor = sqrtf((float)columns) * (float)CK_FLOOR * CK_REL_MARGIN};
}

ck_status ck_cpu_set_centres(ck_backend *backend, ck_matrix centres, const int32_t *order) {
  const int32_t k = (int32_t)centres.rows;
  ck_cpu *cpu = (ck_cpu *)backend;
  if (ck_is_compressed(&cpu->matrix))
    return ck_sparse_set_centres(cpu, centres);
  const int64_t columns = cpu->matrix.columns;
  const int64_t width = cpu->kernel->tile_centres;
  const int64_t padded = ck_round_up(k, width);
  if (k > cpu->capacity) {
    ck_scope *memory = &cpu->centre_memory;
    (void)ck_scope_close(memory, CK_OK);
    cpu->capacity = 0;
    cpu->tiles = CK_ALLOC(memory, float, (columns + 1) * padded);
    cpu->rounded_centres = CK_ALLOC(memory, ck_rounded, padded);
    CK_TRY(ck_scope_check(memory));
    cpu->capacity = k;
  }
  cpu->centres = centres.values;
  cpu->k = k;
  cpu->order = order;
  const int32_t threads = ck_cpu_threads(backend, k * columns, 6);
  CK_PARALLEL_FOR(threads)
  for (int64_t c = 0; c < padded; c++) {
    float *lane = cpu->tiles + c / width * width * (columns + 1) + c % width;
    if (c >= k) {
      *lane = CK_PADDING_SCORE;
      zero_lane(cpu, lane + width, width);
      continue;
    }
    bool clamped = false;
    ck_rounded *rounded = &cpu->rounded_centres[c];
    *rounded = round_vector(cpu, ck_row(&centres, ck_centre_at(order, (int32_t)c), 0), -1,
                            lane + width, width, &clamped);
    *lane = rounded->square / 2;
    if (clamped) // marked by the sign, until the worst residual is known
      rounded->residual = -rounded->residual;
  }
  cpu->filter = float_filter(cpu->matrix.columns);
  ck_rounded *worst = &cpu->filter.worst;
  for (int32_t c = 0; c < k; c++) {
    ck_rounded *rounded = &cpu->rounded_centres[c];
    worst->square = fmaxf(worst->square, rounded->square);
    worst->residual = fmaxf(worst->residual, fabsf(rounded->residual));
    if (rounded->residual < 0)
      rounded->residual = INFINITY;
  }
  return CK_OK;
}
