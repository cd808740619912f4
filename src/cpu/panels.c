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
                  float *scratch, ck_int8_panel *panel) {
  for (int32_t lane = 0; lane < operands->kernel->panel_rows; lane++) {
    const ck_quantised quantised = operands->rows.quantised[rows[lane]];
    panel->factors[lane] = quantised.factor;
    panel->residuals[lane] = quantised.residual;
    panel->squares[lane] = operands->rows.rounded[rows[lane]].square;
  }
  operands->int8->pack(cells, operands->columns, scratch, panel);
}

void ck_score_pairs(const ck_cpu_operands *operands, const float *const *rows,
                    const int32_t *positions, float *scores) {
  const float *centres[CK_PAIRS_AT_ONCE];
  for (int32_t i = 0; i < CK_PAIRS_AT_ONCE; i++)
    centres[i] = operands->centres.cells + (int64_t)positions[i] * operands->columns;
  operands->kernel->pair_products(rows, centres, operands->columns, scores);
  for (int32_t i = 0; i < CK_PAIRS_AT_ONCE; i++)
    scores[i] = operands->centres.rounded[positions[i]].square / 2 - scores[i];
}
