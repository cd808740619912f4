// The choice between the two back ends. Core sees only the table of the one that is opened.
#ifndef CK_R_DEVICE_H
#define CK_R_DEVICE_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"

typedef struct {
  int32_t gpu;         // from 1, or 0 for the CPU
  int32_t stream_slot; // of the GPU; arrays use slot 0
  int32_t threads;     // 0 for the default
  ck_test_settings testing;
} ckr_device;

// Does not call R, so any thread may call it.
ck_status ckr_open_backend(ckr_device device, ck_backend **backend, ck_error *error);

#endif
