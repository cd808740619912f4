// The memory behind arrays: who owns it, when it is freed, and when R's collector should look.
#include "r/array/buffers.h"

#include "core/array/array.h"
#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "cuda/gpu.h"
#include "r/callback.h"
#include "r/r_api.h"

// Arrays may always grow by this many bytes between collections, each of which costs a few
// milliseconds.
#define LEAST_GARBAGE ((int64_t)1 << 28)

// The bytes of arrays in one place, from which the next garbage collection is decided.
typedef struct {
  int64_t held;
  int64_t after_any;  // held after the latest collection
  int64_t after_full; // held after the latest full collection
  int64_t unawaited;  // allocated since the latest wait or collection
} pressure;

static pressure pressures[CKR_PLACES];
static ck_pool host_pool = {.limit = INT64_MAX};
static ckr_buffer *newest;

ck_pool *ckr_host_pool(void) {
  host_pool.used = pressures[0].held;
  return &host_pool;
}

ck_status ckr_buffer_allocate(ckr_buffer *buffer, ck_backend *backend) {
  void *data = NULL;
  if (buffer->gpu > 0) {
    CK_TRY(backend->ops->memory.alloc(backend, buffer->bytes, &data));
  } else {
    CK_TRY(ck_pool_admit(ckr_host_pool(), buffer->bytes, backend->error));
    CK_TRY(ck_array_require_memory(backend, buffer->bytes));
    buffer->host = (ck_arena){0};
    data = ck_arena_alloc(&buffer->host, buffer->bytes, 1);
    CK_TRY(ck_arena_check(&buffer->host, backend->error));
  }
  buffer->data = data;
  pressures[buffer->gpu].held += buffer->bytes;
  pressures[buffer->gpu].unawaited += buffer->bytes;
  host_pool.allocations += buffer->gpu == 0;
  return CK_OK;
}

static void dealloc(ckr_buffer *buffer) {
  ck_error ignored;
  if (buffer->gpu > 0) {
    if (buffer->shared)
      (void)ck_gpu_synchronize(buffer->gpu - 1, &ignored);
    ck_gpu_release(buffer->gpu - 1, buffer->data, buffer->bytes);
  }
  ck_arena_release(&buffer->host);
}

static void release(ckr_buffer *buffer) {
  if (buffer->data != NULL && !buffer->borrowed) {
    dealloc(buffer);
    pressure *place = &pressures[buffer->gpu];
    place->held -= buffer->bytes;
    place->after_any = ck_min(place->after_any, place->held);
    place->after_full = ck_min(place->after_full, place->held);
    host_pool.allocations -= buffer->gpu == 0;
  }
  buffer->data = NULL;
}

static void finalise(SEXP owner) {
  ckr_buffer *buffer = R_ExternalPtrAddr(owner);
  R_ClearExternalPtr(owner);
  if (buffer == NULL || --buffer->owners > 0)
    return;
  release(buffer);
  if (buffer->previous != NULL)
    buffer->previous->next = buffer->next;
  *(buffer->next == NULL ? &newest : &buffer->next->previous) = buffer->previous;
  R_Free(buffer);
}

SEXP ckr_owner(ckr_buffer *buffer, SEXP kept) {
  SEXP owner = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, kept));
  R_RegisterCFinalizer(owner, finalise);
  if (buffer == NULL) {
    buffer = R_Calloc(1, ckr_buffer);
    buffer->previous = newest;
    if (newest != NULL)
      newest->next = buffer;
    newest = buffer;
  }
  buffer->owners++;
  R_SetExternalPtrAddr(owner, buffer);
  UNPROTECT(1);
  return owner;
}

ckr_buffer *ckr_buffer_holding(const void *address) {
  ckr_buffer *buffer = newest;
  while (buffer != NULL &&
         (buffer->data == NULL || buffer->borrowed ||
          (uintptr_t)address - (uintptr_t)buffer->data >= (uintptr_t)buffer->bytes))
    buffer = buffer->previous;
  return buffer;
}

static void collect(bool full) {
  (void)ckr_call("collect_garbage", Rf_list1(Rf_ScalarLogical(full)));
  for (pressure *place = pressures; place < pressures + CKR_PLACES; place++) {
    place->unawaited = 0;
    place->after_any = place->held;
    place->after_full = full ? place->held : place->after_full;
  }
}

// How far arrays may grow between collections. It is the size of the pool's reserve, so that what a
// collection frees stays cached.
static int64_t allowance(int32_t gpu) {
  return ck_max(gpu > 0 ? ck_gpu_reserve(gpu - 1) : host_pool.reserve, LEAST_GARBAGE);
}

void ckr_collect_before_alloc(int32_t gpu, int64_t bytes) {
  const pressure *place = &pressures[gpu];
  const int64_t growth = place->held - place->after_any;
  if (growth == 0 || growth + bytes <= allowance(gpu))
    return;
  // Collecting the young generation is quick, and finds most unused arrays.
  collect(false);
  if (place->held > 2 * place->after_full + allowance(gpu))
    collect(true);
}

void ckr_collect_early(int32_t gpu) {
  if (gpu > 0 && pressures[gpu].unawaited > allowance(gpu) / 4)
    ckr_collect_before_alloc(gpu, allowance(gpu));
  pressures[gpu].unawaited = 0;
}

bool ckr_reclaim(void) {
  if (newest == NULL)
    return false;
  collect(true);
  return true;
}

bool ckr_holds_arrays(int32_t gpu) {
  return pressures[gpu].held > 0;
}

void ckr_release_buffers(void) {
  for (ckr_buffer *buffer = newest; buffer != NULL; buffer = buffer->previous)
    release(buffer);
}
