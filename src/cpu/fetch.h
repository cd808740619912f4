// Asks for a row ahead of its use, where rows are visited in no order that the processor can guess.
#ifndef CK_CPU_FETCH_H
#define CK_CPU_FETCH_H

#include "../core/backend.h"

// Always inlined: GCC takes a function that only prefetches for one without effect, and drops it.
static inline __attribute__((always_inline)) void ck_fetch_row(ck_matrix matrix, int64_t row) {
  enum { LINE = 8, MOST = 128 }; // cells; the processor follows a longer row by itself
  const double *cells = matrix.values + row * matrix.columns;
  const int64_t count = ck_min(matrix.columns, MOST);
  for (int64_t j = 0; j < count; j += LINE)
    __builtin_prefetch(cells + j);
  __builtin_prefetch(cells + count - 1);
}

#endif
