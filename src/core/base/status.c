// Records why a call failed.
#include "core/base/status.h"

#include <stdarg.h>
#include <stdio.h>

ck_status ck_fail(ck_error *error, ck_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error->data_error = CK_DATA_OK;
  error->gpu = 0;
  error->bytes = 0;
  (void)vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  return status;
}

ck_status ck_set_failed_gpu(ck_error *error, int32_t gpu, ck_status status) {
  if (status != CK_OK)
    error->gpu = gpu;
  return status;
}
