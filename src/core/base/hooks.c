// Polls the caller's callbacks.
#include "core/base/hooks.h"

#include "core/base/status.h"

ck_status ck_poll_hooks(const ck_hooks *hooks, ck_error *error) {
  if (hooks != NULL && hooks->poll != NULL && hooks->poll(hooks->context) != 0)
    return ck_fail(error, CK_INTERRUPTED, "Interrupted.");
  return CK_OK;
}

ck_status ck_report_progress(const ck_hooks *hooks, double share, double inertia, ck_error *error) {
  if (hooks == NULL || hooks->progress == NULL ||
      hooks->progress(hooks->context, share, inertia) == 0)
    return CK_OK;
  return ck_fail(error, CK_INTERRUPTED, "Interrupted.");
}
