// A slab is one allocation that holds many small arrays. Code that lays them out runs twice: first
// to measure the slab, and then to get the arrays' addresses.
#ifndef CK_CORE_BACKEND_SLAB_H
#define CK_CORE_BACKEND_SLAB_H

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"

typedef struct {
  char *memory; // in the back end; NULL while it is being measured
  char *host; // NULL, or the host's copy, which is the same memory if the back end's is the host's
  int64_t used;
} ck_slab;

// The next array, or NULL while measuring. Arrays are 32-byte aligned.
static inline void *ck_slab_take(ck_slab *slab, int64_t count, size_t size) {
  void *array = slab->memory == NULL ? NULL : slab->memory + slab->used;
  slab->used += ck_round_up(count * (int64_t)size, 32);
  return array;
}

#define CK_SLAB_TAKE(slab, type, count) ((type *)ck_slab_take((slab), (count), sizeof(type)))

// The host's copy of an array.
static inline void *ck_slab_on_host(const ck_slab *slab, const void *array) {
  return slab->host + ((const char *)array - slab->memory);
}

// Allocates a measured slab, so that its arrays can be taken again. The first sets every byte of it
// unless `byte` is CK_UNFILLED. The second adds a copy on the host, which is all zeros.
enum { CK_UNFILLED = -1 };
ck_status ck_slab_alloc(ck_scope *scope, ck_slab *slab, int byte);
ck_status ck_slab_alloc_with_copy(ck_scope *scope, ck_slab *slab);

// Copy all arrays between the back end and the host's copy.
ck_status ck_slab_upload(ck_backend *backend, const ck_slab *slab);
ck_status ck_slab_download(ck_backend *backend, const ck_slab *slab);

#endif
