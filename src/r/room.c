// Lets R code refuse a job that the system would grant memory for, and later kill R over.
#include "r/room.h"

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "r/array/arrays.h"
#include "r/glue.h"

SEXP ckr_host_room(void) {
  ck_backend *backend = NULL;
  ck_error error = {0};
  int64_t bytes = 0;
  ckr_check(ckr_open_backend((ckr_device){.gpu = 0}, &backend, &error), &error);
  const ck_status status = backend->ops->memory.free_bytes(backend, &bytes);
  ck_backend_close(backend);
  ckr_check(status, &error);
  return Rf_ScalarReal((double)bytes);
}
