// The list of pairs that the threads of a range search or a radius search share.
#ifndef CK_CPU_PAIRS_H
#define CK_CPU_PAIRS_H

#include "core/base/base.h"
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

// One thread's pairs that it has yet to append.
typedef struct {
  int32_t count;
  ck_pair pairs[64];
} ck_pair_buffer;

static inline void ck_flush_buffer(ck_pair_buffer *buffer, ck_pairs found) {
  if (buffer->count > 0)
    ck_append_pairs(found, buffer->pairs, buffer->count);
  buffer->count = 0;
}

static inline void ck_buffer_pair(ck_pair_buffer *buffer, ck_pairs found, ck_pair pair) {
  buffer->pairs[buffer->count++] = pair;
  if (buffer->count == sizeof buffer->pairs / sizeof pair)
    ck_flush_buffer(buffer, found);
}

static inline bool ck_pairs_overflow(ck_pairs found) {
  int64_t count = 0;
  CK_OMP(atomic read)
  count = *found.count;
  return count > found.capacity;
}

#endif
