// Selects the nth value, and sorts scored items.
#include "core/base/selection.h"

#include <stdlib.h>

// Hoare's quickselect.
double ck_nth(double *values, int32_t count, int32_t place) {
  for (int32_t low = 0, high = count - 1; low < high;) {
    const double pivot = values[place];
    int32_t i = low;
    int32_t j = high;
    while (i <= j) {
      while (values[i] < pivot)
        i++;
      while (values[j] > pivot)
        j--;
      if (i <= j) {
        const double swapped = values[i];
        values[i++] = values[j];
        values[j--] = swapped;
      }
    }
    low = j < place ? i : low;
    high = place < i ? j : high;
  }
  return values[place];
}

static int highest_first(const void *left, const void *right) {
  const ck_ranked *a = left;
  const ck_ranked *b = right;
  if (a->score != b->score)
    return a->score > b->score ? -1 : 1;
  return (a->index > b->index) - (a->index < b->index);
}

void ck_rank(ck_ranked *items, int32_t count) {
  qsort(items, (size_t)count, sizeof *items, highest_first);
}
