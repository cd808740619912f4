// Keeps pairs in a list of chunks, so that none is ever moved.
#include "core/local/pair_store.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/topk.h"

// An eighth of the free memory is left for other programs.
static ck_status raise_capacity(ck_pair_store *store) {
  const int64_t pair_bytes = sizeof(ck_pair);
  int64_t free_bytes = 0;
  CK_TRY(store->host->ops->memory.free_bytes(store->host, &free_bytes));
  const int64_t fitting = (free_bytes / 8 * 7 + store->count * pair_bytes) / (2 * pair_bytes);
  store->capacity = ck_max(store->capacity, fitting);
  store->host = NULL;
  return CK_OK;
}

ck_status ck_pair_store_add(ck_pair_store *store, int64_t count, int64_t queries, ck_pair **pairs,
                            ck_error *error) {
  *pairs = NULL;
  if (store->count + count > store->capacity && store->host != NULL)
    CK_TRY(raise_capacity(store));
  store->count += count;
  store->queries += queries;
  if (count == 0 || ck_pair_store_is_full(store))
    return CK_OK;
  ck_pair_chunk *chunk =
      ck_arena_alloc(&store->memory, (int64_t)(sizeof *chunk + (size_t)count * sizeof(ck_pair)), 1);
  CK_TRY(ck_arena_check(&store->memory, error));
  *chunk = (ck_pair_chunk){store->last, store->offsets, count};
  store->last = chunk;
  *pairs = chunk->pairs;
  return CK_OK;
}

int64_t ck_next_radius_step(int64_t step, int64_t found, int64_t capacity) {
  if (found > capacity)
    return ck_max(1, (int64_t)((double)step * (double)capacity / (double)found / 2));
  // It grows slowly, since a back end's list of candidates can overflow although few of them are
  // pairs.
  return 3 * found < capacity ? step + 1 + step / 8 : step;
}
