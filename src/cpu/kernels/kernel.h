// A kernel: the inner loops, compiled for one instruction set.
//
// The filter is a matrix product of packed operands, as in BLIS. A panel is `panel_rows` rows,
// stored column after column. A tile is `tile_centres` centres: first their |c|^2 / 2, then their
// negated cells, column after column. One thread holds all scores of a panel against a tile in
// registers. Vector lanes hold rows, so a row's lowest scores are found without any operation
// across lanes.
//
// To add a kernel, write files like kernel_avx2.c and vectors_avx2.h, declare its table at the end
// of this file, and add that to `choices` in cpu.c.
#ifndef CK_CPU_KERNELS_KERNEL_H
#define CK_CPU_KERNELS_KERNEL_H

#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/row_kernel.h"
#include "cpu/kernels/table_kernel.h"

#define UNROLLED CK_UNROLLED

// A set of a panel's rows is a 32-bit mask. Every kernel's `panel_rows` must be a multiple of the
// first of these, and divide the second.
enum { CK_MIN_PANEL_ROWS = 8, CK_MAX_PANEL_ROWS = 32 };

// In the frame's units, cells are clamped to CK_BOX in size, so that no score overflows. Those
// below CK_FLUSH_BELOW become zero, so that no product is subnormal, which would be slow.
#define CK_BOX 0x1p40
#define CK_FLUSH_BELOW 0x1p-40

// The two lowest scores of each row in a panel, and the position of the centre with the lowest.
typedef struct {
  float best[CK_MAX_PANEL_ROWS];
  float second[CK_MAX_PANEL_ROWS];
  float centre[CK_MAX_PANEL_ROWS]; // exact, since CK_MAX_CLUSTERS is 2^24
} ck_top2;

// `count` consecutive tiles, which start at the position `first_centre`.
typedef struct {
  const float *cells;
  int32_t columns;
  int32_t first_centre;
  int32_t count;
} ck_tiles;

// A centre, with a bit for each row of a panel for which it survives. A list of them needs a place
// for each centre of the tiles.
typedef struct {
  int32_t position;
  uint32_t lanes;
} ck_survivor;

// The rows of the next panel that are still to be prefetched. A kernel takes a few for each tile,
// so that memory is read while it computes. With few tiles those bursts would stall it, so `top2`
// spreads them over the tile's columns. If the rows are consecutive, it can instead prefetch in the
// order of memory: from `address` on, and `bytes_per_line` further for each cache line that it
// reads of the panel.
typedef struct {
  const float *const *rows;
  int32_t count;
  int32_t rows_per_tile;
  int32_t columns;
  int32_t bytes_per_line; // or 0
  uintptr_t address;      // an integer, since it may lie beyond the rows
} ck_lookahead;

// A rounded copy's squared norm and squared residual, over the columns so far.
typedef struct {
  double square;
  double residual;
  bool clamped;
} ck_rounding;

enum { CK_PAIRS_AT_ONCE = 8 };

typedef struct {
  int32_t panel_rows;
  int32_t tile_centres;
  bool (*usable)(void); // whether this processor has the instructions
  // Rounds a row as far as its cells fill whole vectors, or not at all if it may need clamping.
  // Returns how many cells that was; the caller rounds the rest.
  int32_t (*round)(const double *row, ck_frame frame, int32_t columns, float *to,
                   ck_rounding *sums);
  // The largest square and the largest residual among `count` rows.
  ck_rounded (*worst)(const ck_rounded *rows, int32_t count);
  // Copies `panel_rows` rounded rows into a panel. It reads and writes up to three more columns.
  void (*pack)(const float *const *rows, int32_t columns, float *panel);
  // Updates `lowest` with the scores of a panel against the tiles.
  void (*top2)(const float *panel, ck_tiles tiles, ck_lookahead *ahead, ck_top2 *lowest);
  // Lists the centres whose score is within the limit of some row, and returns their number.
  int32_t (*collect)(const float *panel, ck_tiles tiles, const float *limits, ck_survivor *list);
  // The inner products, and the reference distances, of CK_PAIRS_AT_ONCE pairs.
  void (*pair_products)(const float *const *rows, const float *const *centres, int32_t columns,
                        float *products);
  void (*pair_distances)(const double *const *rows, const double *const *centres, int32_t columns,
                         double *distances);
  // The reference distances from a panel of doubles to one centre.
  void (*distances)(const double *panel, const double *centre, int32_t columns, double *distances);
  // As `distances`, but adds to the sums of earlier columns.
  void (*add_distances)(const double *panel, const double *centre, int32_t columns, double *sums);
  // As `pair_distances` and `distances`, for negated inner products.
  void (*pair_dot_distances)(const double *const *rows, const double *const *centres,
                             int32_t columns, double *distances);
  void (*dot_distances)(const double *panel, const double *centre, int32_t columns,
                        double *distances);
  // A compressed row's scores against a tile of doubles, whose lanes hold centres: see
  // sparse/assign.c.
  void (*sparse_scores)(ck_entries row, const double *tile, double *scores);
  // A bit for each of a row's Yinyang groups that may hold a nearer centre, by CK_PLUS_DRIFT. The
  // bits after the last group are undefined.
  uint32_t (*near_groups)(const float *lower, const float *total_drifts, int32_t groups,
                          float upper);
  // For bounds with one group, adds their centres' drifts to the upper bounds of CK_MAX_PANEL_ROWS
  // rows, and returns a bit for each row that may have a nearer centre.
  uint32_t (*near_rows)(const ck_yinyang_bounds *bounds, const int32_t *labels, int64_t first);
  const ck_row_kernel *rows;
  const ck_table_kernel *table;
} ck_kernel;

// GCC for Windows needs help from the assembler to use 32-byte vectors: see src/Makevars.win.
#if defined(__x86_64__) && (defined(__clang__) || !defined(_WIN32) || defined(CK_UNALIGNED_MOVES))
#define CK_HAS_X86_KERNELS
extern const ck_kernel ck_kernel_avx512;
extern const ck_kernel ck_kernel_avx2;
#endif
#ifdef __aarch64__
#define CK_HAS_NEON_KERNEL
extern const ck_kernel ck_kernel_neon;
#endif
extern const ck_kernel ck_kernel_portable;

#endif
