// An arena is a linked list of blocks from malloc(), one for each request.
#include "core/base/arena.h"

#include "core/base/failpoint.h"
#include "core/base/status.h"

#include <stdlib.h>
#include <string.h>

#ifdef __linux__
#include <sys/mman.h>
#endif

// The padding that aligns a block is poisoned, or AddressSanitizer would miss accesses to it.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define POISON(start, bytes) ASAN_POISON_MEMORY_REGION(start, bytes)
#else
#define POISON(start, bytes) (void)0
#endif

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

struct ck_block {
  struct ck_block *previous;
};

static _Atomic int64_t live_blocks;

static char *align(char *address, size_t boundary) {
  return address + (boundary - (uintptr_t)address % boundary) % boundary;
}

// The first touch of a large block costs several times less in huge pages.
static void advise_huge_pages(char *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes >= (size_t)4 * HUGE_PAGE)
    (void)madvise(align(start, HUGE_PAGE), bytes - HUGE_PAGE, MADV_HUGEPAGE);
#else
  (void)start;
  (void)bytes;
#endif
}

void *ck_arena_alloc(ck_arena *arena, int64_t count, size_t size) {
  if (arena->refused > 0)
    return NULL;
  const bool too_large = (double)count * (double)size > (double)(SIZE_MAX / 4);
  const size_t bytes = (size_t)count * size;
  const bool refused = too_large || ck_failpoint_fires(CK_EVENT_HOST);
  struct ck_block *block = refused ? NULL : malloc(sizeof *block + ALIGNMENT + bytes);
  if (block == NULL) {
    arena->refused = too_large ? INT64_MAX : (int64_t)bytes + 1;
    return NULL;
  }
  block->previous = arena->last;
  arena->last = block;
  live_blocks++;
  char *start = align((char *)(block + 1), ALIGNMENT);
  POISON(block + 1, (size_t)(start - (char *)(block + 1)));
  POISON(start + bytes, (size_t)((char *)(block + 1) + ALIGNMENT - start));
  advise_huge_pages(start, bytes);
  return start;
}

void *ck_arena_zeros(ck_arena *arena, int64_t count, size_t size) {
  void *start = ck_arena_alloc(arena, count, size);
  if (start != NULL)
    memset(start, 0, (size_t)count * size);
  return start;
}

ck_status ck_arena_check(const ck_arena *arena, ck_error *error) {
  if (arena->refused == 0)
    return CK_OK;
  return ck_fail(
      error, CK_ERROR_MEMORY,
      "The host has too little memory for another %.1f MB. Free some memory, or use fewer rows, "
      "columns or clusters.",
      (double)arena->refused / 1e6);
}

void ck_arena_release(ck_arena *arena) {
  while (arena->last != NULL) {
    struct ck_block *block = arena->last;
    arena->last = block->previous;
    free(block);
    live_blocks--;
  }
  arena->refused = 0;
}

int64_t ck_host_live_blocks(void) {
  return live_blocks;
}
