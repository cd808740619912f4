// A kernel: the inner loops, compiled for one instruction set.
//
// The filter is a matrix product of packed operands, as in BLIS. A panel is `panel_rows` rows,
// stored column after column. A tile is `tile_centres` centres: first their |c|^2 / 2, then their
// negated cells, column after column. One thread holds all scores of a panel against a tile in
// registers. Vector lanes hold rows, so a row's lowest scores are found without any operation
// across lanes.
//
// To add a kernel, write a file like kernel_avx2.c, declare its table at the end of this file, and
// add that to `kernels` in cpu.c.
#ifndef CK_CPU_KERNELS_KERNEL_H
#define CK_CPU_KERNELS_KERNEL_H

#include "core/math/error_bound.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/row_kernel.h"

#define UNROLLED _Pragma("GCC unroll 16")

// A set of a panel's rows is a 32-bit mask. Every kernel's `panel_rows` must divide this number,
// and be at least 8.
enum { CK_MAX_PANEL_ROWS = 32 };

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

typedef struct {
  const char *name;
  int32_t panel_rows;
  int32_t tile_centres;
  bool (*usable)(void); // whether this processor has the instructions
  // Updates `lowest` with the scores of a panel against the tiles.
  void (*top2)(const float *panel, ck_tiles tiles, ck_top2 *lowest);
  // Writes a mask for each centre of the tiles, with a bit for each row whose score against it is
  // within that row's limit.
  void (*collect)(const float *panel, ck_tiles tiles, const float *limits, uint32_t *candidates);
  // The reference distances from a panel of doubles to one centre.
  void (*distances)(const double *panel, const double *centre, int32_t columns, double *distances);
  // Rounds a row that needs no clamping into a lane of a panel, as far as its cells fill whole
  // vectors. Returns how many cells that was; the caller rounds the rest.
  int32_t (*round)(const double *row, ck_frame frame, int32_t columns, float *lane);
  // As `distances`, but adds to the sums of earlier columns.
  void (*add_distances)(const double *panel, const double *centre, int32_t columns, double *sums);
  // A compressed row's scores against a tile of doubles, whose lanes hold centres: see
  // sparse/assign.c.
  void (*sparse_scores)(ck_entries row, const double *tile, double *scores);
  const ck_row_kernel *rows;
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
