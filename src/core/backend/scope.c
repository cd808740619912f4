// Records a scope's allocations in the back end, counts their bytes, and frees them.
#include "core/backend/scope.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"

struct ck_allocation {
  struct ck_allocation *previous;
  void *memory;
  int64_t bytes;
};

ck_scope ck_scope_open(ck_backend *backend) {
  return (ck_scope){.backend = backend};
}

void *ck_scope_alloc(ck_scope *scope, int64_t count, size_t size) {
  struct ck_allocation *allocation = CK_ALLOC_HOST(scope, struct ck_allocation, 1);
  if (allocation == NULL || scope->status != CK_OK)
    return NULL;
  const int64_t bytes = ck_max(count, 1) * (int64_t)size;
  scope->status = scope->backend->ops->memory.alloc(scope->backend, bytes, &allocation->memory);
  if (scope->status != CK_OK)
    return NULL;
  allocation->bytes = bytes;
  scope->backend->bytes += bytes;
  scope->backend->peak_bytes = ck_max(scope->backend->peak_bytes, scope->backend->bytes);
  allocation->previous = scope->last;
  scope->last = allocation;
  return allocation->memory;
}

ck_status ck_scope_check(const ck_scope *scope) {
  CK_TRY(scope->status);
  return ck_arena_check(&scope->host, scope->backend->error);
}

ck_status ck_scope_close(ck_scope *scope, ck_status status) {
  for (; scope->last != NULL; scope->last = scope->last->previous) {
    scope->backend->ops->memory.dealloc(scope->backend, scope->last->memory, scope->last->bytes);
    scope->backend->bytes -= scope->last->bytes;
  }
  ck_arena_release(&scope->host);
  scope->status = CK_OK;
  return status;
}
