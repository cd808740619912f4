// Reading a source on the host, outside any fit or search.
#ifndef CK_R_HOST_PASS_H
#define CK_R_HOST_PASS_H

#include "core/backend/backend.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "r/device.h"
#include "r/hooks.h"
#include "r/r_api.h"

typedef struct {
  ckr_guard guard;
  ck_hooks hooks;
  ck_backend *backend;
  ck_error error;
} ckr_host_pass;

// The device for a pass over `input`: its `gpu`, which holds the arrays among its rows or is 0, and
// its `threads`.
ckr_device ckr_pass_device(SEXP input);

// Opens the back end of a pass whose guard has been set.
ck_status ckr_begin_pass(ckr_host_pass *pass, ckr_device device, bool shows_bar);

// Closes the back end, and returns `result` or the failure.
SEXP ckr_end_pass(ckr_host_pass *pass, ck_status status, SEXP result);

#endif
