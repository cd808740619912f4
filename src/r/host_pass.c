// Opens and closes the back end that reads rows for the host, with hooks for interrupts.
#include "r/host_pass.h"

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "r/conditions.h"
#include "r/device.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/r_api.h"

ckr_device ckr_pass_device(SEXP input) {
  return (ckr_device){.gpu = ckr_int_field(input, "gpu"),
                      .threads = ckr_int_field(input, "threads")};
}

ck_status ckr_begin_pass(ckr_host_pass *pass, ckr_device device, bool shows_bar) {
  pass->hooks = shows_bar ? ckr_hooks(&pass->guard, false) : ckr_hooks_without_bar(&pass->guard);
  CK_TRY(ckr_open_backend(device, &pass->backend, &pass->error));
  pass->backend->hooks = &pass->hooks;
  return CK_OK;
}

SEXP ckr_end_pass(ckr_host_pass *pass, ck_status status, SEXP result) {
  ck_backend_close(pass->backend);
  ckr_resume(&pass->guard);
  return status == CK_OK ? result : ckr_failure(status, &pass->error);
}
