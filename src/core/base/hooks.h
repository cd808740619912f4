// The caller's callbacks, through which core notices an interrupt and reports progress.
#ifndef CK_CORE_BASE_HOOKS_H
#define CK_CORE_BASE_HOOKS_H

#include "core/base/base.h"
#include "core/base/status.h"

CK_BEGIN_C

// Core calls these between blocks of work, on the calling thread. They must return, and not jump
// out: a nonzero result makes core free what it holds and return CK_INTERRUPTED. `poll` and `pass`
// may be NULL.
typedef struct {
  int (*poll)(void *context);
  int (*pass)(void *context, int32_t pass, int64_t moved_rows);
  void *context;
  // Runs `action` on the thread that called core, and waits for it. It is set only in the hooks of
  // a shard's thread.
  void (*on_caller)(void *context, void (*action)(void *data), void *data);
} ck_hooks;

// Returns CK_INTERRUPTED if the caller asks for that. `hooks` may be NULL.
ck_status ck_poll_hooks(const ck_hooks *hooks, ck_error *error);

CK_END_C

#endif
