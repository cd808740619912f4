// An 8-bit kernel: the inner loops of the filter in integers, for one instruction set. It goes with
// a kernel of kernel.h, whose panels and tiles have the same rows and centres. math/int8_bound.h
// has the arithmetic.
//
// A step is four columns, whose bytes fill one lane, and which one instruction multiplies and adds.
// A panel is stored step after step. A tile has each centre's |c|^2 / 2, as a float, and then its
// chunks. A chunk has the value at which each centre's sum starts, and then some steps of the
// negated centres. Each row has its own scale, and each tile has one.
//
// Most kernels add in 32 bits, and have all steps in one chunk. A kernel with short sums keeps two
// 16-bit sums in a lane, for the first two columns of each step and for the last two, and widens
// them after every CK_SHORT_SUM_STEPS steps.
//
// The kernel for AMX has its tiles in lines. A chunk then has no starting values, and one cache
// line for each centre in turn, which holds CK_LINE_STEPS steps. To align those lines, the floats
// before them are padded to CK_LINE_HEADER_CELLS cells a centre. So that no product reads past a
// panel, the last of several chunks covers the last CK_LINE_STEPS steps. It has zeros for those
// that the chunk before also covers.
#ifndef CK_CPU_KERNELS_INT8_KERNEL_H
#define CK_CPU_KERNELS_INT8_KERNEL_H

#include "core/math/error_bound.h"
#include "cpu/kernels/kernel.h"

enum { CK_STEP_COLUMNS = 4, CK_SHORT_SUM_STEPS = 8, CK_LINE_STEPS = 16, CK_LINE_HEADER_CELLS = 4 };

// How a row is quantised: its cells times `factor` are rounded to whole numbers, and its scale is
// 1 / factor as a float.
typedef struct {
  float factor;
  float residual;
} ck_quantised;

// What the centres of a tile share: their scale, their largest norm and their largest residual.
typedef struct {
  float scale;
  float norm;
  float residual;
} ck_int8_tile;

typedef struct {
  const int32_t *cells;
  const ck_int8_tile *shared;
  int32_t steps;
  int32_t centre_cells; // from ck_int8_centre_cells()
  int32_t first_centre;
  int32_t count;
  int32_t k; // the position at which padding starts
} ck_int8_tiles;

typedef struct {
  const float *cells; // as `pack` writes them; only their bits count
  float scales[CK_MAX_PANEL_ROWS];
  float norms[CK_MAX_PANEL_ROWS];
  float residuals[CK_MAX_PANEL_ROWS];
} ck_int8_panel;

// `score` stores a value for each row of a panel and each centre of a tile, and then these two more
// for each row: its allowance, and the lowest of its scores less that allowance.
enum { CK_EXTRA_SCORES = 2 };

// The most tiles that `survivors` takes.
enum { CK_INT8_SLICE_TILES = 192 };

// A tile in which some rows of a panel may have survivors.
typedef struct {
  int32_t tile;                        // counted from the first that `survivors` was given
  uint32_t lanes;                      // a bit for each row that has any
  uint32_t centres[CK_MAX_PANEL_ROWS]; // for each row, a bit for each survivor
} ck_tile_survivors;

// A bit for each row that has several survivors, and the position of each row's last one. A row
// with none gets the first position.
typedef struct {
  uint32_t several;
  int32_t last[CK_MAX_PANEL_ROWS];
} ck_survivor_tally;

typedef struct ck_int8_kernel {
  int32_t row_levels; // a row's cells are rounded to whole numbers up to this size,
  int32_t row_offset; // and this is then added to them
  int32_t speedup;    // of the product, over that of the kernel in single precision
  bool short_sums;
  bool in_lines;
  // Rows with fewer than `min_columns`, which may be 0, are faster with this other kernel.
  int32_t min_columns;
  const struct ck_int8_kernel *for_fewer_columns;
  bool (*usable)(void);
  float (*largest)(const float *cells, int64_t count);
  // The squared residual of quantising by `factor`.
  float (*residual)(const float *cells, int32_t columns, float factor);
  // Writes a byte for each cell times `factor`, plus `offset`, in whole vectors.
  void (*quantise)(const float *cells, int32_t columns, float factor, int32_t offset, void *bytes);
  // Quantises a panel's rows into `cells`. That and `scratch` each have ck_int8_panel_cells().
  void (*pack)(const float *const *rows, const ck_quantised *quantised, int32_t columns,
               float *scratch, float *cells);
  // Sets a panel's scales, norms and residuals, from arrays with an element for each of its rows.
  void (*pack_scales)(const ck_quantised *quantised, const ck_rounded *rounded,
                      ck_int8_panel *panel);
  // As `collect` in kernel.h, but a row also gets its bit if its score may be within the limit.
  int32_t (*collect)(const ck_int8_panel *panel, ck_int8_tiles tiles, const float *limits,
                     ck_survivor *list);
  // Stores a panel's scores, tile after tile, and lowers each row's upper bound on its best score.
  void (*score)(const ck_int8_panel *panel, ck_int8_tiles tiles, ck_lookahead *ahead, float *scores,
                float *upper);
  // Lists the tiles with a stored score that may be within its row's limit, and returns their
  // number. It lowers each row's value in `rest` to a lower bound on its other scores. If `rest` is
  // NULL, it fills `tally` instead.
  int32_t (*survivors)(const float *scores, ck_int8_tiles tiles, const float *limits, float *rest,
                       ck_survivor_tally *tally, ck_tile_survivors *list);
  // Frees the registers that `collect` and `score` leave in use on this thread. It may be NULL.
  void (*release)(void);
} ck_int8_kernel;

// A thread calls this when it has finished filtering, with its kernel or NULL. Until then the
// system has more registers to save whenever it switches from the thread.
static inline void ck_int8_release(const ck_int8_kernel *int8) {
  if (int8 != NULL && int8->release != NULL)
    int8->release();
}

static inline int32_t ck_int8_steps(int32_t columns) {
  return (int32_t)ck_ceil_div(columns, CK_STEP_COLUMNS);
}

// The 4-byte cells that a centre has in a tile.
static inline int32_t ck_int8_centre_cells(const ck_int8_kernel *int8, int32_t columns) {
  const int32_t steps = ck_int8_steps(columns);
  if (int8->in_lines)
    return CK_LINE_HEADER_CELLS + (int32_t)ck_round_up(steps, CK_LINE_STEPS);
  return 1 + (int8->short_sums ? (int32_t)ck_ceil_div(steps, CK_SHORT_SUM_STEPS) : 1) + steps;
}

// The 4-byte cells that a row needs for `quantise`, and for `pack`, which copies four steps at
// once.
static inline int64_t ck_int8_row_cells(int32_t columns) {
  return ck_round_up(ck_int8_steps(columns), 4);
}

static inline int64_t ck_int8_panel_cells(int32_t columns) {
  return CK_MAX_PANEL_ROWS * ck_int8_row_cells(columns);
}

// configure defines CK_NO_ and an instruction's name if the assembler does not know it.
#ifdef CK_HAS_X86_KERNELS
extern const ck_int8_kernel ck_int8_avx2;
#ifndef CK_NO_AVX512_VNNI
#define CK_HAS_AVX512_VNNI_KERNEL
extern const ck_int8_kernel ck_int8_avx512_vnni;
#if defined(__linux__) && !defined(CK_NO_AMX)
#define CK_HAS_AMX_KERNEL
extern const ck_int8_kernel ck_int8_amx;
#endif
#endif
#ifndef CK_NO_AVX_VNNI
#define CK_HAS_AVX_VNNI_KERNEL
extern const ck_int8_kernel ck_int8_avx_vnni;
#endif
#endif
#if defined(CK_HAS_NEON_KERNEL) && !defined(CK_NO_NEON_DOT)
#define CK_HAS_NEON_DOT_KERNEL
extern const ck_int8_kernel ck_int8_neon_dot;
#endif

#endif
