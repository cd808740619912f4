// Chooses scales, measures residuals, and lays the centres out as kernels/int8_kernel.h describes.
#include "cpu/quantise.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/error_bound.h"
#include "core/math/int8_bound.h"
#include "cpu/int8_policy.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/prepared.h"
#include "cpu/state.h"

#include <math.h>
#include <string.h>

enum { CHUNK_COLUMNS = CK_SHORT_SUM_STEPS * CK_STEP_COLUMNS };

// The factor that takes a size to `levels`. Its rounding is far too small to take that size to the
// next whole number.
static float factor_for(float size, int32_t levels) {
  return (float)levels / ck_most(size, (float)CK_FLUSH_BELOW);
}

// Two loops, so that the processor works on several rows while it waits for a division.
void ck_quantise_rows(const ck_int8_kernel *int8, const float *cells, int64_t rows, int32_t columns,
                      ck_quantised *quantised) {
  for (int64_t i = 0; i < rows; i++)
    quantised[i].factor = factor_for(int8->largest(cells + i * columns, columns), int8->row_levels);
  for (int64_t i = 0; i < rows; i++)
    quantised[i].residual =
        ck_int8_residual(int8->residual(cells + i * columns, columns, quantised[i].factor));
}

void ck_store_panels(const ck_cpu *cpu, const float *cells, const ck_quantised *quantised,
                     int64_t rows, int32_t columns, float *to) {
  enum { CELLS = CK_MAX_PANEL_ROWS * CK_STORED_MAX_COLUMNS / CK_STEP_COLUMNS };
  const int64_t width = cpu->kernel->panel_rows;
  const int64_t steps = ck_int8_steps(columns);
  float scratch[CELLS];
  float packed[CELLS];
  for (int64_t first = 0; first + width <= rows; first += width) {
    const float *own[CK_MAX_PANEL_ROWS];
    for (int64_t lane = 0; lane < width; lane++)
      own[lane] = cells + (first + lane) * columns;
    ck_cpu_int8(cpu, columns)->pack(own, quantised + first, columns, scratch, packed);
    memcpy(to + first * steps, packed, (size_t)(width * steps) * sizeof *to);
  }
}

ck_status ck_open_int8_tiles(ck_scope *scope, ck_cpu_centres *centres, int32_t capacity) {
  const int64_t width = ck_cpu_kernel(scope->backend)->tile_centres;
  const int64_t tiles = ck_ceil_div(capacity, width);
  const ck_int8_kernel *int8 = ck_cpu_int8((const ck_cpu *)scope->backend, centres->columns);
  const int64_t cells = ck_int8_centre_cells(int8, centres->columns);
  centres->int8_tiles = CK_ALLOC(scope, int32_t, (tiles * width * cells));
  centres->int8_shared = CK_ALLOC(scope, ck_int8_tile, tiles);
  centres->int8_savings = CK_ALLOC(scope, ck_int8_savings, scope->backend->threads);
  CK_TRY(ck_scope_check(scope));
  for (int32_t t = 0; t < scope->backend->threads; t++)
    centres->int8_savings[t].terms = CK_INT8_FIRST_SAVINGS;
  return CK_OK;
}

// The largest total size of the cells that one short sum takes from a centre.
static float largest_short_sum(const float *cells, int32_t columns) {
  float largest = 0;
  for (int32_t first = 0; first < columns; first += CHUNK_COLUMNS) {
    float chunk[CHUNK_COLUMNS] = {0};
    float sizes[CK_STEP_COLUMNS] = {0};
    const float *own = cells + first;
    if (columns - first < CHUNK_COLUMNS)
      own = memcpy(chunk, own, (size_t)(columns - first) * sizeof *own);
    for (int32_t step = 0; step < CK_SHORT_SUM_STEPS; step++)
      for (int32_t j = 0; j < CK_STEP_COLUMNS; j++)
        sizes[j] += fabsf(own[step * CK_STEP_COLUMNS + j]);
    largest = ck_most(largest, ck_most(sizes[0] + sizes[1], sizes[2] + sizes[3]));
  }
  return largest;
}

// The factor for `count` centres. With short sums it also meets step 1 of math/int8_bound.h:
// rounding adds at most a half to each of a sum's cells, of which there are two in a step.
static float tile_factor(const ck_int8_kernel *int8, const float *cells, int64_t count,
                         int32_t columns) {
  const float factor = factor_for(int8->largest(cells, count * columns), CK_INT8_LEVELS);
  float largest = 0;
  for (int64_t c = 0; int8->short_sums && c < count; c++)
    largest = ck_most(largest, largest_short_sum(cells + c * columns, columns));
  return ck_least(factor, factor_for(largest, INT16_MAX / int8->row_levels - CK_SHORT_SUM_STEPS));
}

// Writes a centre's chunks, a cell in every `width` places. A sum starts at the value that cancels
// the rows' offset.
static void write_chunks(const ck_int8_kernel *int8, const float *cells, int32_t columns,
                         float factor, int64_t width, int32_t *to) {
  int32_t *start = to;
  int32_t halves[2] = {0, 0};
  for (int32_t first = 0; first < columns; first += CHUNK_COLUMNS) {
    const int32_t count = (int32_t)ck_min(CHUNK_COLUMNS, columns - first);
    int8_t bytes[CHUNK_COLUMNS];
    int8->quantise(cells + first, count, -factor, 0, bytes);
    for (int32_t j = 0; j < count; j += CK_STEP_COLUMNS) {
      memcpy(to += width, bytes + j, CK_STEP_COLUMNS);
      halves[0] -= int8->row_offset * (bytes[j] + bytes[j + 1]);
      halves[1] -= int8->row_offset * (bytes[j + 2] + bytes[j + 3]);
    }
    if (int8->short_sums) {
      memcpy(start, (uint16_t[2]){(uint16_t)halves[0], (uint16_t)halves[1]}, sizeof *start);
      start = to += first + count < columns ? width : 0;
      halves[0] = halves[1] = 0;
    }
  }
  if (!int8->short_sums)
    *start = halves[0] + halves[1];
}

// Writes a centre's lines, one in every `width`.
static void write_lines(const ck_int8_kernel *int8, const float *cells, int32_t columns,
                        float factor, int64_t width, int32_t *to) {
  enum { LINE_COLUMNS = CK_LINE_STEPS * CK_STEP_COLUMNS };
  for (int32_t first = 0; first < columns; first += LINE_COLUMNS, to += width * CK_LINE_STEPS) {
    const int32_t count = (int32_t)ck_min(LINE_COLUMNS, columns - first);
    const int32_t repeated = first == 0 ? 0 : CK_LINE_STEPS - ck_int8_steps(count);
    int32_t steps[2 * CK_LINE_STEPS] = {0}; // `quantise` may write past the line
    int8->quantise(cells + first, count, -factor, 0, steps + repeated);
    memcpy(to, steps, CK_LINE_STEPS * sizeof *to);
  }
}

void ck_fill_int8_tile(const ck_cpu *cpu, const ck_cpu_centres *centres, int64_t first) {
  const int32_t columns = centres->columns;
  const ck_int8_kernel *int8 = ck_cpu_int8(cpu, columns);
  const int64_t width = cpu->kernel->tile_centres;
  const int64_t count = ck_min(width, centres->k - first);
  const float *cells = centres->cells + first * columns;
  const int64_t centre_cells = ck_int8_centre_cells(int8, columns);
  const float factor = tile_factor(int8, cells, count, columns);
  int32_t *tile = centres->int8_tiles + first * centre_cells;
  if (count < width)
    memset(tile, 0, (size_t)(width * centre_cells) * sizeof *tile);
  memcpy(tile, centres->tiles + first * (columns + 1), (size_t)width * sizeof *tile);
  float square = 0;
  float residual = 0;
  for (int64_t c = 0; c < count; c++, cells += columns) {
    if (int8->in_lines)
      write_lines(int8, cells, columns, factor, width,
                  tile + width * CK_LINE_HEADER_CELLS + c * CK_LINE_STEPS);
    else
      write_chunks(int8, cells, columns, factor, width, tile + width + c);
    square = ck_most(square, centres->rounded[first + c].square);
    residual = ck_most(residual, int8->residual(cells, columns, factor));
  }
  centres->int8_shared[first / width] =
      (ck_int8_tile){1 / factor, ck_sqrt(square), ck_int8_residual(residual)};
}
