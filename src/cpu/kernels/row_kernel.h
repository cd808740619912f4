// The part of a kernel that reads rows in double precision, apart from the recheck.
#ifndef CK_CPU_KERNELS_ROW_KERNEL_H
#define CK_CPU_KERNELS_ROW_KERNEL_H

#include "core/base/base.h"

// Splits cells into the limbs of exact sums (math/exact_sum.h) by floating-point additions, for
// CK_LIMB_GROUP columns at a time. A limb's extractor is the constant 1.5 * 2^52 in that limb's
// units. Adding it to a value rounds the value to whole units, and leaves their number in the low
// bits of the result. The remainder is exact, and goes on to the next limb down.
enum { CK_LIMB_GROUP = 4 };

typedef struct {
  const double *constants; // one for each limb of a cluster's sums, in the same layout
  const int32_t *limbs;    // the number in each group of columns
  int32_t columns;
} ck_extractors;

typedef struct {
  // Subtracts a row from one cluster's sums and adds it to another's. Either may be NULL.
  void (*move_row)(const ck_extractors *extractors, const double *row, int64_t *from, int64_t *to);
} ck_row_kernel;

#endif
