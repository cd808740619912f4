// The part of a kernel that serves the problems of a batch. It keeps a table of the reference
// distances from a panel of rows to every centre, so that only those to changed centres need to be
// computed again.
#ifndef CK_CPU_KERNELS_TABLE_KERNEL_H
#define CK_CPU_KERNELS_TABLE_KERNEL_H

#include "core/base/base.h"

// A panel has this many rows. Its cells, and its table, have those of all rows side by side.
enum { CK_TABLE_ROWS = 16 };

typedef struct {
  const double *cells; // k rows
  const bool *changed; // for each, whether the table lacks its distances
  int32_t k;
  int32_t columns;
} ck_table_centres;

typedef struct {
  // Brings the table up to date, and gives each row's nearest centre and its distance from it.
  void (*nearest)(const double *panel, ck_table_centres centres, double *table, int32_t *nearest,
                  double *distances);
  // For each row, sets bit c of its mask if its distance to centre c, times factors[c], is below
  // its limit. It takes up to 64 centres.
  void (*below)(const double *table, int32_t k, const double *factors, const double *limits,
                uint64_t *masks);
} ck_table_kernel;

#endif
