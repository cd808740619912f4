// Opens a back end on the CPU or on a GPU.
#include "r/device.h"

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "cpu/cpu.h"
#include "cuda/gpu.h"
#include "r/testing.h"

ck_status ckr_open_backend(ckr_device device, ck_backend **backend, ck_error *error) {
  CK_TRY(device.gpu == 0 || device.testing.simulates_gpus
             ? ck_cpu_open(device.threads, device.testing.kernel, backend, error)
             : ck_gpu_open(device.gpu - 1, device.stream_slot, device.threads, &device.testing,
                           backend, error));
  (*backend)->gpu = device.gpu;
  return ckr_test_wrap_backend(backend);
}
