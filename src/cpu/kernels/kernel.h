// The inner loops that each instruction set provides.
//
// Vector lanes hold rows, so that a row's best scores build up without any step across lanes. A
// panel is a few vectors of rows, stored column after column. A tile is a few centres: first their
// |c|^2 / 2, then their negated cells, column after column.
#ifndef CK_CPU_KERNELS_KERNEL_H
#define CK_CPU_KERNELS_KERNEL_H

#include "core/math/error_bound.h"
#include "cpu/kernels/entries.h"

#define UNROLLED _Pragma("GCC unroll 16")

enum { CK_MAX_PANEL_ROWS = 32 };

// Inside this box no score overflows, and above the floor no product is subnormal and slow.
#define CK_BOX 0x1p40
#define CK_FLUSH_BELOW 0x1p-40

// The two lowest scores of each row in a panel, and the centre with the lowest.
typedef struct {
  float best[CK_MAX_PANEL_ROWS];
  float second[CK_MAX_PANEL_ROWS];
  float centre[CK_MAX_PANEL_ROWS]; // exact, since CK_MAX_CLUSTERS is 2^24
} ck_top2;

typedef struct {
  const float *cells;
  int32_t columns;
  int32_t first_centre;
  int32_t count;
} ck_tiles;

// Cuts cells into the limbs of exact sums, for a group of columns at a time. A cutter is 1.5 * 2^52
// of a limb's units. Adding it rounds a value to whole units, and leaves their number in the low
// bits; what remains is exact, and goes to the next limb down.
enum { CK_LIMB_GROUP = 4 };

typedef struct {
  const double *constants; // one for each cell of a record
  const int32_t *limbs;    // of each group
  int32_t columns;
} ck_extractors;

typedef struct {
  const char *name;
  int32_t panel_rows;
  int32_t tile_centres;
  bool (*usable)(void);
  void (*top2)(const float *panel, ck_tiles tiles, ck_top2 *lowest);
  // For each centre, a bit for each row whose score is within its limit.
  void (*collect)(const float *panel, ck_tiles tiles, const float *limits, uint32_t *candidates);
  // The reference distances from a panel of doubles to one centre.
  void (*distances)(const double *panel, const double *centre, int32_t columns, double *distances);
  // Rounds whole vectors of a row's cells, all inside the box, into a lane of a panel. Returns how
  // many cells that was.
  int32_t (*round)(const double *row, ck_frame frame, int32_t columns, float *lane);
  // Takes a row from one record of sums and adds it to another. Either may be NULL.
  void (*move_row)(const ck_extractors *extractors, const double *row, int64_t *from, int64_t *to);
  // As `distances`, but goes on from the sums that earlier columns left.
  void (*add_distances)(const double *panel, const double *centre, int32_t columns, double *sums);
  // A compressed row's scores against a tile of doubles, whose lanes hold centres: see
  // sparse_search.c.
  void (*sparse_scores)(ck_entries row, const double *tile, double *scores);
} ck_kernel;

// GCC for Windows does not align the stack for 32-byte vectors.
#if defined(__x86_64__) && (defined(__clang__) || !defined(_WIN32))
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
