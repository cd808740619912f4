// Keeps the list of what a step holds in the back end, and releases it.
#include "core/backend/scope.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"

struct ck_held {
  struct ck_held *previous;
  void *memory;
  int64_t bytes;
};

ck_scope ck_scope_open(ck_backend *backend) {
  return (ck_scope){.backend = backend};
}

void *ck_scope_alloc(ck_scope *scope, int64_t count, size_t size) {
  struct ck_held *held = CK_ALLOC_HOST(scope, struct ck_held, 1);
  if (held == NULL || scope->status != CK_OK)
    return NULL;
  const int64_t bytes = ck_max(count, 1) * (int64_t)size;
  scope->status = scope->backend->ops->memory.alloc(scope->backend, bytes, &held->memory);
  if (scope->status != CK_OK)
    return NULL;
  held->bytes = bytes;
  scope->backend->bytes += bytes;
  scope->backend->peak_bytes = ck_max(scope->backend->peak_bytes, scope->backend->bytes);
  held->previous = scope->held;
  scope->held = held;
  return held->memory;
}

ck_status ck_scope_check(const ck_scope *scope) {
  CK_TRY(scope->status);
  return ck_arena_check(&scope->host, scope->backend->error);
}

ck_status ck_scope_close(ck_scope *scope, ck_status status) {
  for (; scope->held != NULL; scope->held = scope->held->previous) {
    scope->backend->ops->memory.dealloc(scope->backend, scope->held->memory, scope->held->bytes);
    scope->backend->bytes -= scope->held->bytes;
  }
  ck_arena_release(&scope->host);
  scope->status = CK_OK;
  return status;
}
