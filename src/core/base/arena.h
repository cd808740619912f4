// Host memory in counted blocks that are freed together.
#ifndef CK_CORE_BASE_ARENA_H
#define CK_CORE_BASE_ARENA_H

#include "core/base/base.h"
#include "core/base/status.h"

CK_BEGIN_C

// Blocks that are released together. A zeroed arena is empty.
typedef struct {
  struct ck_block *last;
  int64_t refused; // the size of the first request that failed
} ck_arena;

// Room for `count` items, aligned to 64 bytes, or NULL. Several requests share one ck_arena_check.
void *ck_arena_alloc(ck_arena *arena, int64_t count, size_t size);

void *ck_arena_zeros(ck_arena *arena, int64_t count, size_t size);

ck_status ck_arena_check(const ck_arena *arena, ck_error *error);

void ck_arena_release(ck_arena *arena);

// Blocks taken and not yet released, over all arenas.
int64_t ck_host_live_blocks(void);

CK_END_C

#endif
