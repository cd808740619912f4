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

#include <string.h>

// The factor that takes the largest of some cells to `levels`. Its rounding is far too small to
// take that cell to the next whole number.
static float factor_for(const ck_int8_kernel *int8, const float *cells, int64_t count,
                        int32_t levels) {
  const float largest = int8->largest(cells, count);
  return (float)levels / (largest > (float)CK_FLUSH_BELOW ? largest : (float)CK_FLUSH_BELOW);
}

// Two loops, so that the processor works on several rows while it waits for a division.
void ck_quantise_rows(const ck_int8_kernel *int8, const float *cells, int64_t rows, int32_t columns,
                      ck_quantised *quantised) {
  for (int64_t i = 0; i < rows; i++)
    quantised[i].factor = factor_for(int8, cells + i * columns, columns, int8->row_levels);
  for (int64_t i = 0; i < rows; i++)
    quantised[i].residual =
        ck_int8_residual(int8->residual(cells + i * columns, columns, quantised[i].factor));
}

static int64_t centre_cells(const ck_cpu_centres *centres) {
  return ck_int8_steps(centres->columns) + CK_INT8_HEADER_STEPS;
}

ck_status ck_open_int8_tiles(ck_scope *scope, ck_cpu_centres *centres, int32_t capacity) {
  const int64_t width = ck_cpu_kernel(scope->backend)->tile_centres;
  const int64_t tiles = ck_ceil_div(capacity, width);
  centres->int8_tiles = CK_ALLOC(scope, int32_t, (tiles * width * centre_cells(centres)));
  centres->int8_shared = CK_ALLOC(scope, ck_int8_tile, tiles);
  centres->int8_savings = CK_ALLOC(scope, ck_int8_savings, scope->backend->threads);
  CK_TRY(ck_scope_check(scope));
  for (int32_t t = 0; t < scope->backend->threads; t++)
    centres->int8_savings[t].terms = CK_INT8_FIRST_SAVINGS;
  return CK_OK;
}

// Writes a centre's negated cells, a step in every `width` places, and returns their sum.
static int32_t write_steps(const ck_int8_kernel *int8, const float *cells, int32_t columns,
                           float factor, int64_t width, int32_t *to) {
  enum { COLUMNS_AT_ONCE = 256 };
  int8_t bytes[COLUMNS_AT_ONCE];
  int32_t sum = 0;
  for (int32_t done = 0; done < columns; done += COLUMNS_AT_ONCE) {
    const int32_t count = (int32_t)ck_min(COLUMNS_AT_ONCE, columns - done);
    int8->quantise(cells + done, count, -factor, 0, bytes);
    for (int32_t j = 0; j < count; j += CK_STEP_COLUMNS, to += width) {
      memcpy(to, bytes + j, CK_STEP_COLUMNS);
      sum += (bytes[j] + bytes[j + 1]) + (bytes[j + 2] + bytes[j + 3]);
    }
  }
  return sum;
}

void ck_fill_int8_tile(const ck_cpu *cpu, const ck_cpu_centres *centres, int64_t first) {
  const int32_t columns = centres->columns;
  const int64_t width = cpu->kernel->tile_centres;
  const int64_t count = ck_min(width, centres->k - first);
  const float *cells = centres->cells + first * columns;
  const float factor = factor_for(cpu->int8, cells, count * columns, CK_INT8_LEVELS);
  int32_t *tile = centres->int8_tiles + first * centre_cells(centres);
  if (count < width)
    memset(tile, 0, (size_t)(width * centre_cells(centres)) * sizeof *tile);
  memcpy(tile, centres->tiles + first * (columns + 1), (size_t)width * sizeof *tile);
  float square = 0;
  float residual = 0;
  for (int64_t c = 0; c < count; c++, cells += columns) {
    int32_t *steps = tile + CK_INT8_HEADER_STEPS * width + c;
    tile[width + c] =
        -cpu->int8->row_offset * write_steps(cpu->int8, cells, columns, factor, width, steps);
    square = fmaxf(square, centres->rounded[first + c].square);
    residual = fmaxf(residual, cpu->int8->residual(cells, columns, factor));
  }
  centres->int8_shared[first / width] =
      (ck_int8_tile){1 / factor, ck_sqrt(square), ck_int8_residual(residual)};
}
