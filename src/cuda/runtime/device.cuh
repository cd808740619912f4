// Makes a device current for the calling thread, and later restores the caller's context.
#ifndef CK_CUDA_RUNTIME_DEVICE_CUH
#define CK_CUDA_RUNTIME_DEVICE_CUH

#include "core/base/status.h"
#include "cuda/runtime/runtime.cuh"

namespace ck {

// Starts the device and the stream slot on first use. If it succeeds, call leave_device() after.
ck_status enter_device(int32_t index, int32_t stream_slot, DeviceGuard *guard, ck_error *error);
void leave_device(const DeviceGuard &guard);

// Returns a device that has started, without making it current.
Device &device_at(int32_t index);

} // namespace ck

#endif
