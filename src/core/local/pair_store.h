// The pairs that a radius search has found so far, on the host and in no order.
#ifndef CK_CORE_LOCAL_PAIR_STORE_H
#define CK_CORE_LOCAL_PAIR_STORE_H

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/status.h"
#include "core/math/topk.h"

// What must be added to a pair's `query` and `id` to give their numbers in the whole job.
typedef struct {
  int32_t query;
  int32_t id;
} ck_pair_offsets;

typedef struct ck_pair_chunk {
  struct ck_pair_chunk *previous;
  ck_pair_offsets offsets;
  int64_t count;
  ck_pair pairs[];
} ck_pair_chunk;

// Free it by releasing `memory`.
typedef struct {
  ck_arena memory;
  ck_pair_chunk *last;
  ck_pair_offsets offsets; // for the next chunk
  int64_t count;           // with the pairs that did not fit
  int64_t queries;         // whose pairs those are
  int64_t capacity;
  // NULL, or a back end on the host. When `capacity` is first passed, it is then raised to what the
  // free memory holds, with as much again for the result.
  ck_backend *host;
} ck_pair_store;

// Counts the pairs of some more queries, and points *pairs to a place for them. That is NULL if
// there are none, or if the store is now full.
ck_status ck_pair_store_add(ck_pair_store *store, int64_t count, int64_t queries, ck_pair **pairs,
                            ck_error *error);

static inline bool ck_pair_store_is_full(const ck_pair_store *store) {
  return store->count > store->capacity;
}

// A radius search lists its pairs in steps of some queries, and repeats a step whose list
// overflows. This is the length of the next step, after one that gave `found` pairs, or at least so
// many.
int64_t ck_next_radius_step(int64_t step, int64_t found, int64_t capacity);

#endif
