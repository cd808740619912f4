// Allocates slabs, and copies them to and from the host.
#include "core/backend/slab.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/status.h"

ck_status ck_slab_alloc(ck_scope *scope, ck_slab *slab, int byte) {
  ck_backend *backend = scope->backend;
  const int64_t bytes = slab->used;
  *slab = (ck_slab){.memory = CK_ALLOC(scope, char, bytes)};
  CK_TRY(ck_scope_check(scope));
  return byte == CK_UNFILLED ? CK_OK
                             : backend->ops->memory.fill(backend, slab->memory, byte, bytes);
}

ck_status ck_slab_alloc_with_copy(ck_scope *scope, ck_slab *slab) {
  const bool on_host = scope->backend->ops->array.on_host;
  const int64_t bytes = slab->used;
  CK_TRY(ck_slab_alloc(scope, slab, on_host ? 0 : CK_UNFILLED));
  slab->host = on_host ? slab->memory : ck_arena_zeros(&scope->host, bytes, 1);
  return ck_scope_check(scope);
}

ck_status ck_slab_upload(ck_backend *backend, const ck_slab *slab) {
  return slab->host == slab->memory
             ? CK_OK
             : backend->ops->memory.upload(backend, slab->memory, slab->host, slab->used);
}

ck_status ck_slab_download(ck_backend *backend, const ck_slab *slab) {
  return slab->host == slab->memory
             ? CK_OK
             : backend->ops->memory.download(backend, slab->host, slab->memory, slab->used);
}
