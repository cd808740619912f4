// A scope owns host and back-end memory for one step of an algorithm, and frees it all when closed.
#ifndef CK_CORE_BACKEND_SCOPE_H
#define CK_CORE_BACKEND_SCOPE_H

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"

CK_BEGIN_C

typedef struct ck_scope {
  ck_backend *backend;
  ck_arena host;
  struct ck_allocation *last;
  ck_status status; // of the first request that the back end refused
} ck_scope;

ck_scope ck_scope_open(ck_backend *backend);

// Allocates `count` items in the back end. Returns NULL if this or an earlier request failed, so
// several requests, for the host or the back end, can share one ck_scope_check().
void *ck_scope_alloc(ck_scope *scope, int64_t count, size_t size);
ck_status ck_scope_check(const ck_scope *scope);

// Frees everything, and returns `status` unchanged, so that it can wrap the call that used the
// scope. The scope can be used again.
ck_status ck_scope_close(ck_scope *scope, ck_status status);

#define CK_ALLOC(scope, type, count) ((type *)ck_scope_alloc((scope), (count), sizeof(type)))
#define CK_ALLOC_HOST(scope, type, count)                                                          \
  ((type *)ck_arena_alloc(&(scope)->host, (count), sizeof(type)))
#define CK_BYTES(pointer, count) ((int64_t)sizeof *(pointer) * (count))

CK_END_C

#endif
