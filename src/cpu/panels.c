// Sizes the slices, and gathers what the kernels need of a panel's rows or of single pairs.
#include "cpu/panels.h"

#include "core/base/base.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/prepared.h"

// A slice stays within this size, unless one tile is larger. The 8-bit filter has a larger one,
// since it rules out more centres when it sees more of them at once.
enum { SLICE_BYTES = 128 << 10, INT8_SLICE_BYTES = 288 << 10 };

static int32_t tiles_within(const ck_cpu_operands *operands, int64_t bytes, int64_t centre_cells) {
  const int64_t centres = ck_min(bytes / 4 / centre_cells, CK_SLICE_CENTRES);
  return (int32_t)ck_max(centres / operands->kernel->tile_centres, 1);
}

int32_t ck_slice_tiles(const ck_cpu_operands *operands) {
  return tiles_within(operands, SLICE_BYTES, operands->columns + 1);
}

int32_t ck_int8_slice_tiles(const ck_cpu_operands *operands) {
  const int64_t cells = ck_int8_centre_cells(operands->int8, operands->columns);
  return (int32_t)ck_min(tiles_within(operands, INT8_SLICE_BYTES, cells), CK_INT8_SLICE_TILES);
}

void ck_pack_int8(const ck_cpu_operands *operands, const int32_t *rows, const float *const *cells,
                  float *scratch, float *to, ck_int8_panel *panel) {
  ck_quantised quantised[CK_MAX_PANEL_ROWS];
  ck_rounded rounded[CK_MAX_PANEL_ROWS];
  for (int32_t lane = 0; lane < operands->kernel->panel_rows; lane++) {
    quantised[lane] = operands->rows.quantised[rows[lane]];
    rounded[lane] = operands->rows.rounded[rows[lane]];
  }
  operands->int8->pack(cells, quantised, operands->columns, scratch, to);
  operands->int8->pack_scales(quantised, rounded, panel);
  panel->cells = to;
}

bool ck_use_stored_panel(const ck_cpu_operands *operands, int64_t first, ck_int8_panel *panel) {
  const ck_cpu_rows *rows = &operands->rows;
  const int32_t width = operands->kernel->panel_rows;
  if ((first & (width - 1)) != 0 || first + width > rows->matrix.rows)
    return false;
  operands->int8->pack_scales(rows->quantised + first, rows->rounded + first, panel);
  panel->cells = rows->panels + first * ck_int8_steps(operands->columns);
  // The hardware's prefetching does not keep up with arrays that are read in such short bursts.
  const int64_t later = ck_min(first + (int64_t)2 * CK_BATCH_ROWS, rows->matrix.rows - width);
  for (int64_t row = later; row < later + width; row += CK_CACHE_LINE / sizeof(ck_rounded)) {
    __builtin_prefetch(rows->quantised + row, 0, 2);
    __builtin_prefetch(rows->rounded + row, 0, 2);
  }
  return true;
}

void ck_score_pairs(const ck_cpu_operands *operands, const float *const *rows,
                    const int32_t *positions, float *scores) {
  const float *centres[CK_PAIRS_AT_ONCE];
  for (int32_t i = 0; i < CK_PAIRS_AT_ONCE; i++)
    centres[i] = operands->centres.cells + (int64_t)positions[i] * operands->columns;
  operands->kernel->pair_products(rows, centres, operands->columns, scores);
  for (int32_t i = 0; i < CK_PAIRS_AT_ONCE; i++)
    scores[i] = ck_bias_at(&operands->centres, positions[i]) - scores[i];
}
