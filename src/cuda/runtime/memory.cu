// The entry points of gpu.h for memory: the pool's counts and settings, freeing an array, and
// memory that other libraries allocated.
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "cuda/gpu.h"
#include "cuda/runtime/device.cuh"
#include "cuda/runtime/driver.cuh"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/pool.cuh"
#include "cuda/runtime/runtime.cuh"

namespace ck {
namespace {

template <class Action> ck_status on_device(int32_t index, ck_error *error, Action action) {
  DeviceGuard guard;
  CK_TRY(enter_device(index, 0, &guard, error));
  const ck_status status = action(guard);
  leave_device(guard);
  return status;
}

} // namespace
} // namespace ck

void ck_gpu_release(int32_t index, void *memory, int64_t bytes) {
  ck::Device &device = ck::device_at(index);
  if (ck::try_cache_array_block(device, memory, bytes))
    return;
  ck_error ignored;
  ck::DeviceGuard guard;
  if (ck::enter_device(index, 0, &guard, &ignored) != CK_OK)
    return ck::forget_array_block(device, bytes);
  ck::free_array_block(guard, memory, bytes);
  ck::leave_device(guard);
}

ck_status ck_gpu_pool(int32_t index, ck_pool *pool, ck_error *error) {
  return ck::on_device(index, error, [&](const ck::DeviceGuard &guard) {
    return ck::pool_counts(*guard.device, pool, error);
  });
}

ck_status ck_gpu_spare_bytes(int32_t index, int64_t *bytes, ck_error *error) {
  return ck::on_device(index, error, [&](const ck::DeviceGuard &guard) {
    return ck::spare_bytes(*guard.device, bytes, error);
  });
}

ck_status ck_gpu_set_pool(int32_t index, int64_t reserve, int64_t limit, ck_error *error) {
  return ck::on_device(index, error, [&](const ck::DeviceGuard &guard) {
    return ck::set_pool_limits(guard, reserve, limit, error);
  });
}

ck_status ck_gpu_trim(int32_t index, ck_error *error) {
  return ck::on_device(index, error, [&](const ck::DeviceGuard &guard) {
    return ck::trim_pool(*guard.device, error);
  });
}

ck_status ck_gpu_synchronize(int32_t index, ck_error *error) {
  return ck::on_device(index, error, [&](const ck::DeviceGuard &) {
    return ck::check(error, cudaDeviceSynchronize(), CK_ERROR_RUNTIME, "running a kernel");
  });
}

ck_status ck_gpu_locate(const void *address, int32_t *index, ck_extent *allocation,
                        ck_error *error) {
  cudaPointerAttributes attributes = {};
  CK_TRY(ck::check_not_lost(error));
  if (ck_gpu_discover().state == CK_GPU_READY &&
      cudaPointerGetAttributes(&attributes, address) != cudaSuccess)
    (void)cudaGetLastError();
  if (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged)
    return ck_not_device_memory(error);
  *index = attributes.device;
  return ck::on_device(*index, error, [&](const ck::DeviceGuard &) {
    size_t bytes = 0;
    if (!ck::call_driver(ck::Driver::address_range, &allocation->begin, &bytes, address))
      return ck_not_device_memory(error);
    allocation->end = allocation->begin + bytes;
    return CK_OK;
  });
}
