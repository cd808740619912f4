// Rows that a back end reads in the caller's memory, in place of a copy of its own.
//
// Every read does to a cell what loading does to a copy: it applies the source's divisor, rounds
// the cell to the matrix's type, multiplies it by a power of two, and under cosine divides it by
// the row's length.
//
// Code that the hooks run can overwrite that memory during a call. The results then mean nothing,
// but no read may rely on a cell's value to stay within an array.
#ifndef CK_CORE_DATA_BORROWED_H
#define CK_CORE_DATA_BORROWED_H

#include "core/base/base.h"
#include "core/data/source.h"

typedef struct ck_borrowed {
  const ck_source *source; // all its parts have `columns`
  int32_t shift;           // the power of two for all rows
  // Under cosine, the shift of each row's ck_norm. It is NULL if all cells are in the safe range.
  int16_t *row_shifts;
} ck_borrowed;

#endif
