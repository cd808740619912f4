// The CPU back end's form of prepared rows and prepared centres. operands.c makes them.
#ifndef CK_CPU_PREPARED_H
#define CK_CPU_PREPARED_H

#include "core/backend/backend.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/state.h"

// What a ck_prepared_rows points to. Compressed rows are not rounded, so their arrays are NULL.
typedef struct {
  ck_matrix matrix;
  ck_frame frame;
  int64_t mean_cells;      // the mean number of cells that a row stores
  float *cells;            // the rounded rows, row after row
  ck_rounded *rounded;     // each row's squared norm and residual
  ck_quantised *quantised; // for each row, or NULL if the 8-bit filter is not for these rows
  float *panels;           // the rows' whole 8-bit panels, or NULL if they are not stored
  int64_t bounds_bytes;    // the most that a row's Yinyang bounds may take
} ck_cpu_rows;

// The work that the 8-bit filter has lately saved one thread: see int8_policy.h.
typedef struct {
  _Alignas(64) int64_t terms; // threads share no cache line
} ck_int8_savings;

// What a ck_prepared_centres points to. A centre's position is its place in the tiles.
typedef struct {
  ck_frame frame;
  int32_t columns;
  bool for_stored_panels; // whether they are to be compared with rows that have stored panels
  bool for_compressed;    // whether they are to be compared with compressed rows
  bool dot;               // whether they are samples of a search by inner products, with no bias
  ck_matrix matrix;       // the centres before rounding, which the recheck reads
  int32_t k;
  const int32_t *order; // the centre at each position, or NULL if that is the position itself
  // For dense rows:
  float *cells;        // the rounded centres, position after position
  float *tiles;        // the same, laid out as kernels/kernel.h describes
  ck_rounded *rounded; // each position's squared norm and residual
  ck_filter filter;
  bool clamped; // whether any centre is
  // For the 8-bit filter, or NULL if it is not for these centres:
  int32_t *int8_tiles; // laid out as kernels/int8_kernel.h describes
  ck_int8_tile *int8_shared;
  ck_int8_savings *int8_savings; // for each thread
  bool quantised;                // whether the 8-bit tiles hold the current centres
  // For compressed rows, which ignore `order`:
  double *exact_tiles; // laid out as sparse/assign.c describes
  double *squares;     // each centre's squared norm
  ck_entries *lists;   // each centre's non-zeros, as ck_list_entries() gives them
  // In place of all those, for compressed samples of a search: see sparse/knn.c.
  const struct ck_inverted_index *inverted;
} ck_cpu_centres;

// The first term of the score of the centre at a position.
static inline float ck_bias_at(const ck_cpu_centres *centres, int64_t position) {
  return centres->dot ? 0 : centres->rounded[position].square / 2;
}

// All that one run of the filter reads.
typedef struct {
  const ck_kernel *kernel;
  const ck_int8_kernel *int8; // NULL unless both the rows and the centres are quantised
  bool forces_int8;
  int32_t columns;
  ck_cpu_rows rows;
  ck_cpu_centres centres;
} ck_cpu_operands;

static inline ck_cpu_operands ck_cpu_operands_of(const ck_backend *backend,
                                                 const ck_prepared_rows *prepared_rows,
                                                 const ck_prepared_centres *prepared_centres) {
  const ck_cpu_rows *rows = (const ck_cpu_rows *)prepared_rows;
  const ck_cpu_centres *centres = (const ck_cpu_centres *)prepared_centres;
  const ck_cpu *cpu = (const ck_cpu *)backend;
  const ck_int8_kernel *int8 =
      rows->quantised != NULL && centres->quantised ? ck_cpu_int8(cpu, centres->columns) : NULL;
  return (ck_cpu_operands){cpu->kernel,          int8,  cpu->forces_int8,
                           rows->matrix.columns, *rows, *centres};
}

#endif
