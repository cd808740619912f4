// Hands prepared rows and centres to the kernels: the rows packed into panels, and the centres in
// slices of tiles.
#ifndef CK_CPU_PANELS_H
#define CK_CPU_PANELS_H

#include "core/base/base.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/prepared.h"

// The filter's cache blocking. A batch of up to CK_BATCH_ROWS rows is compared with one slice of
// the tiles after another, so that a slice is read from the second-level cache however many centres
// there are. A slice has at most CK_SLICE_CENTRES.
enum {
  CK_BATCH_ROWS = 256,
  CK_BATCH_PANELS = CK_BATCH_ROWS / CK_MIN_PANEL_ROWS,
  CK_SLICE_CENTRES = 1152
};

// The tiles in a slice: of the filter in single precision, and of the 8-bit one.
int32_t ck_slice_tiles(const ck_cpu_operands *operands);
int32_t ck_int8_slice_tiles(const ck_cpu_operands *operands);

// The tiles from `first` to before `end`.
static inline ck_tiles ck_tiles_of(const ck_cpu_operands *operands, int32_t first, int32_t end) {
  const int32_t position = first * operands->kernel->tile_centres;
  return (ck_tiles){operands->centres.tiles + position * ((int64_t)operands->columns + 1),
                    operands->columns, position, end - first};
}

static inline ck_int8_tiles ck_int8_tiles_of(const ck_cpu_operands *operands, int32_t first,
                                             int32_t end) {
  const int32_t position = first * operands->kernel->tile_centres;
  const int32_t cells = ck_int8_centre_cells(operands->int8, operands->columns);
  return (ck_int8_tiles){.cells = operands->centres.int8_tiles + (int64_t)position * cells,
                         .shared = operands->centres.int8_shared + first,
                         .steps = ck_int8_steps(operands->columns),
                         .centre_cells = cells,
                         .first_centre = position,
                         .count = end - first,
                         .k = operands->centres.k};
}

// The floats that a panel in single precision takes.
static inline int64_t ck_panel_cells(const ck_cpu_operands *operands) {
  return operands->kernel->panel_rows * ck_round_up(operands->columns, 4);
}

static inline const float *ck_rounded_row(const ck_cpu_operands *operands, int64_t row) {
  return operands->rows.cells + row * operands->columns;
}

// Packs a panel for the 8-bit filter, with its cells in `to`. There is a row for every lane, by its
// number and its cells.
void ck_pack_int8(const ck_cpu_operands *operands, const int32_t *rows, const float *const *cells,
                  float *scratch, float *to, ck_int8_panel *panel);

// For rows that have stored panels: sets `panel` to the one that starts at a row, or returns false
// if no whole one does.
bool ck_use_stored_panel(const ck_cpu_operands *operands, int64_t first, ck_int8_panel *panel);

// Computes the scores in single precision of CK_PAIRS_AT_ONCE pairs of a rounded row and a
// position.
void ck_score_pairs(const ck_cpu_operands *operands, const float *const *rows,
                    const int32_t *positions, float *scores);

#endif
