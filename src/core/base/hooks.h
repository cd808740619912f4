// The caller's callbacks, through which core notices an interrupt and reports progress.
#ifndef CK_CORE_BASE_HOOKS_H
#define CK_CORE_BASE_HOOKS_H

#include "core/base/base.h"
#include "core/base/status.h"

CK_BEGIN_C

// Core calls these between blocks of work, on the calling thread. They must return, and not jump
// out: a nonzero result makes core free what it holds and return CK_INTERRUPTED. `poll`, `pass` and
// `progress` may be NULL.
typedef struct {
  int (*poll)(void *context);
  int (*pass)(void *context, int32_t pass, int64_t moved_rows);
  // The share of a search or of many fits that is done, and the search's lowest inertia or NaN.
  int (*progress)(void *context, double share, double inertia);
  void *context;
  // Runs `action` on the thread that called core, and waits for it. It is set only in the hooks of
  // a shard's thread.
  void (*on_caller)(void *context, void (*action)(void *data), void *data);
} ck_hooks;

// These return CK_INTERRUPTED if the caller asks for that. `hooks` may be NULL.
ck_status ck_poll_hooks(const ck_hooks *hooks, ck_error *error);
ck_status ck_report_progress(const ck_hooks *hooks, double share, double inertia, ck_error *error);

CK_END_C

#endif
