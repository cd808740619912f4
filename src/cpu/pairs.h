// The list of pairs that the threads of a range search share.
#ifndef CK_CPU_PAIRS_H
#define CK_CPU_PAIRS_H

#include "core/base/base.h"
#include "core/data/kmeans_args.h"
#include "core/math/topk.h"

#include <string.h>

// Appends several pairs with one atomic addition, since all threads contend for the count. Pairs
// that do not fit are counted, but not written.
static inline void ck_append_pairs(ck_pairs found, const ck_pair *pairs, int64_t count) {
  int64_t end = 0;
  CK_OMP(atomic capture)
  end = *found.count += count;
  if (end <= found.capacity)
    memcpy(found.pairs + end - count, pairs, (size_t)count * sizeof *pairs);
}

static inline bool ck_pairs_overflow(ck_pairs found) {
  int64_t count = 0;
  CK_OMP(atomic read)
  count = *found.count;
  return count > found.capacity;
}

#endif
