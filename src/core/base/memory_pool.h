// The counts and settings of a memory pool. Each GPU has one, and so do the arrays on the host.
#ifndef CK_CORE_BASE_MEMORY_POOL_H
#define CK_CORE_BASE_MEMORY_POOL_H

#include "core/base/base.h"
#include "core/base/status.h"

// All are in bytes, except `allocations`.
typedef struct {
  int64_t free;
  int64_t total;
  int64_t used;
  int64_t cached; // freed, but kept for later allocations
  int64_t allocations;
  int64_t reserve; // the most that stays cached
  int64_t limit;   // on `used`
} ck_pool;

// Fails if `bytes` more would exceed the pool's limit.
static inline ck_status ck_pool_admit(const ck_pool *pool, int64_t bytes, ck_error *error) {
  if (bytes <= pool->limit - pool->used)
    return CK_OK;
  return ck_fail(
      error, CK_ERROR_MEMORY,
      "The pool has too little memory for another %.1f MB: %.1f MB of its limit of %.1f MB are "
      "free. Drop some arrays, or raise the limit with gpu_pool().",
      (double)bytes / 1e6, (double)ck_max(pool->limit - pool->used, 0) / 1e6,
      (double)pool->limit / 1e6);
}

static inline ck_status ck_not_device_memory(ck_error *error) {
  return ck_fail(error, CK_ERROR_ARGUMENT,
                 "The pointer is not the address of memory on a GPU, nor of a live gpu_array.");
}

#endif
