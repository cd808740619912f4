// The k nearest of a query: their order, their heap, and the merging of two lists.
#ifndef CK_CORE_MATH_TOPK_H
#define CK_CORE_MATH_TOPK_H

#include "core/base/base.h"

#include <math.h>

// `query` is a row or a slot, `id` is a centre or a sample, and `distance` is the reference
// distance between them.
typedef struct {
  int32_t query;
  int32_t id;
  double distance;
} ck_pair;

// The order of all results: by distance, and among equals by the lower id.
CK_SHARED bool ck_precedes(ck_pair a, ck_pair b) {
  return a.distance < b.distance || (a.distance == b.distance && a.id < b.id);
}

// A placeholder that every real pair precedes.
CK_SHARED ck_pair ck_no_pair(void) {
  const ck_pair none = {0, INT32_MAX, INFINITY};
  return none;
}

// A list of pairs in no order. Once `*count` exceeds `capacity` it means only that the list
// overflowed: it is not the true total.
typedef struct {
  ck_pair *pairs;
  int64_t *count;
  int64_t capacity;
} ck_pairs;

// Replaces the top of a max-heap, which is the last of its pairs in the order of ck_precedes(). A
// new heap is filled with ck_no_pair().
CK_SHARED void ck_heap_replace(ck_pair *heap, int64_t size, ck_pair pair) {
  int64_t at = 0;
  for (int64_t child = 1; child < size; child = 2 * at + 1) {
    child += child + 1 < size && ck_precedes(heap[child], heap[child + 1]);
    if (!ck_precedes(pair, heap[child]))
      break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = pair;
}

// Merges `count` sorted pairs into a sorted list of k, and keeps the first k.
static inline void ck_merge_topk(ck_pair *list, int64_t k, const ck_pair *extra, int64_t count) {
  int64_t kept = 0;
  int64_t added = 0;
  while (kept + added < k)
    *(added < count && ck_precedes(extra[added], list[kept]) ? &added : &kept) += 1;
  while (added > 0) {
    const bool old = kept > 0 && ck_precedes(extra[added - 1], list[kept - 1]);
    const int64_t at = kept + added - 1;
    list[at] = old ? list[--kept] : extra[--added];
  }
}

// The same for samples that are counted from `first`, and whose list may end with ck_no_pair(). It
// renumbers them in place.
static inline void ck_merge_later_topk(ck_pair *list, int64_t k, ck_pair *later, int64_t count,
                                       int32_t first) {
  int64_t real = 0;
  for (; real < count && later[real].id != INT32_MAX; real++)
    later[real].id += first;
  ck_merge_topk(list, k, later, real);
}

// Keeps the farther row for each of k clusters. The rows of `later` come after those of `all`, and
// are counted from `first`, so a tie keeps the lower row.
static inline void ck_merge_farthest(ck_pair *all, const ck_pair *later, int32_t k, int64_t first) {
  for (int32_t c = 0; c < k; c++)
    if (later[c].distance > all[c].distance)
      all[c] = (ck_pair){later[c].query + (int32_t)first, c, later[c].distance};
}

#endif
