// Selection and sorting of small arrays on the host.
#ifndef CK_CORE_BASE_SELECTION_H
#define CK_CORE_BASE_SELECTION_H

#include "core/base/base.h"

// The value that sorting would put at `place`. It reorders the values.
double ck_nth(double *values, int32_t count, int32_t place);

typedef struct {
  double score;
  int32_t index;
} ck_ranked;

// Sorts the highest score first, and the lowest index among equals.
void ck_rank(ck_ranked *items, int32_t count);

#endif
