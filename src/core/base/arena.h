// Host memory in counted blocks that are freed together.
#ifndef CK_CORE_BASE_ARENA_H
#define CK_CORE_BASE_ARENA_H

#include "core/base/base.h"
#include "core/base/status.h"

CK_BEGIN_C

// A zeroed arena is empty and ready for use.
typedef struct {
  struct ck_block *last;
  int64_t refused; // 0, or 1 more than the bytes of the first request that failed
} ck_arena;

// Allocates `count` items, aligned to 64 bytes. Returns NULL if this or an earlier request failed,
// so several requests can share one ck_arena_check().
void *ck_arena_alloc(ck_arena *arena, int64_t count, size_t size);

void *ck_arena_zeros(ck_arena *arena, int64_t count, size_t size);

// Fails with CK_ERROR_MEMORY if any request has failed.
ck_status ck_arena_check(const ck_arena *arena, ck_error *error);

// Frees all blocks. The arena can be used again.
void ck_arena_release(ck_arena *arena);

// The number of blocks that all arenas hold, by which tests find leaks.
int64_t ck_host_live_blocks(void);

CK_END_C

#endif
