// The part of a kernel that reads rows in double precision, apart from the recheck.
#ifndef CK_CPU_KERNELS_ROW_KERNEL_H
#define CK_CPU_KERNELS_ROW_KERNEL_H

#include "core/base/base.h"
#include "core/math/float_bits.h"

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

// Some rows' cells in a group of columns: row i has columns[j][places[i]]. There are none if
// `places` is NULL.
typedef struct {
  const double *columns[CK_LIMB_GROUP];
  const int32_t *places;
} ck_scattered_cells;

// Rows that each leave one cluster and join another. Either may be -1, for none.
typedef struct {
  const int32_t *from;
  const int32_t *to;
  int64_t *cells;          // the clusters' sums
  int64_t width;           // of one cluster's
  ck_scattered_cells next; // the same rows' cells in the next group of columns, to prefetch
} ck_moves;

// Up to CK_LIMB_GROUP adjacent columns of `rows` rows. Each column is an array of its own.
typedef struct {
  const double *cells[CK_LIMB_GROUP];
  int32_t count;
  int64_t rows;
} ck_column_group;

typedef struct {
  // Subtracts a row from one cluster's sums and adds it to another's. Either may be NULL.
  void (*move_row)(const ck_extractors *extractors, const double *row, int64_t *from, int64_t *to);
  // The same for one group of columns of many rows. In a cluster's sums, the group has `limbs`
  // limbs for each column, from `first` on.
  void (*move_columns)(const double *constants, int64_t first, int32_t limbs,
                       const ck_column_group *group, const ck_moves *moves);
  // Adds the columns' terms to each row's reference distance. The cells of row i's centre for these
  // columns start at centres[offsets[i]], or at centres[0] if `offsets` is NULL.
  void (*add_terms)(const ck_column_group *group, const double *centres, const int64_t *offsets,
                    double *sums);
  // The range of bits that some values use.
  ck_range (*range_of)(const double *values, int64_t count);
} ck_row_kernel;

#endif
