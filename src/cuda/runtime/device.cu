// Starts a device and its stream slots on first use, and stops them when the library is unloaded.
#include "cuda/runtime/device.cuh"

#include "core/base/status.h"
#include "cuda/gpu.h"
#include "cuda/runtime/discover.cuh"
#include "cuda/runtime/driver.cuh"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/mutex.cuh"
#include "cuda/runtime/pool.cuh"
#include "cuda/runtime/runtime.cuh"

namespace ck {
namespace {

Device devices[max_devices];

bool has_started(const Device &device) {
  return device.stream_slots[0].stream != nullptr;
}

void stop(StreamSlot &stream_slot) {
  if (stream_slot.blas != nullptr)
    (void)stream_slot.destroy_blas(stream_slot.blas);
  if (stream_slot.stream != nullptr) {
    (void)cudaStreamSynchronize(stream_slot.stream);
    (void)cudaStreamDestroy(stream_slot.stream);
  }
  for (cudaEvent_t event : stream_slot.staging_done)
    if (event != nullptr)
      (void)cudaEventDestroy(event);
  if (stream_slot.snapshot_taken != nullptr)
    (void)cudaEventDestroy(stream_slot.snapshot_taken);
  if (stream_slot.staging != nullptr)
    (void)cudaFreeHost(stream_slot.staging);
  stream_slot = StreamSlot{};
}

void stop_device(Device &device) {
  stop_pool(device);
  for (StreamSlot &stream_slot : device.stream_slots)
    stop(stream_slot);
  device.context = nullptr;
  (void)cudaGetLastError();
}

cudaError_t start(StreamSlot &stream_slot) {
  cudaError_t code = cudaStreamCreateWithFlags(&stream_slot.stream, cudaStreamNonBlocking);
  for (int buffer = 0; code == cudaSuccess && buffer < staging_buffers; buffer++)
    code = cudaEventCreateWithFlags(&stream_slot.staging_done[buffer], cudaEventDisableTiming);
  if (code == cudaSuccess)
    code = cudaEventCreateWithFlags(&stream_slot.snapshot_taken, cudaEventDisableTiming);
  constexpr int64_t cells = staging_buffers * staging_cells;
  if (code == cudaSuccess)
    code = cudaHostAlloc(&stream_slot.staging, cells * sizeof(double) + sizeof(Snapshot),
                         cudaHostAllocMapped);
  if (code == cudaSuccess)
    stream_slot.snapshot = reinterpret_cast<Snapshot *>(stream_slot.staging + cells);
  if (code != cudaSuccess)
    stop(stream_slot);
  return code;
}

__global__ void empty_kernel() {}

// The driver loads a kernel on its first use. All of them are compiled alike, so loading one shows
// whether it accepts this build, before any data is put on the device.
cudaError_t load_a_kernel(const Device &device) {
  cudaFuncAttributes attributes;
  const cudaError_t code = cudaFuncGetAttributes(&attributes, empty_kernel);
  if (rejects_code(code))
    record_rejection(device.index, code);
  return code;
}

cudaError_t start(Device &device) {
  cudaError_t code = load_a_kernel(device);
  if (code == cudaSuccess)
    code = start_pool(device);
  if (code == cudaSuccess)
    code = start(device.stream_slots[0]);
  if (code == cudaSuccess)
    (void)call_driver(Driver::get_context, &device.context);
  else
    stop_device(device);
  return code;
}

// Arrays are written on the first stream slot, so another one must wait for the work that is queued
// there. This borrows a staging buffer's event, which at worst makes the next copy wait longer.
cudaError_t wait_for_first_slot(const Device &device, const StreamSlot &stream_slot) {
  const cudaError_t code =
      cudaEventRecord(stream_slot.staging_done[0], device.stream_slots[0].stream);
  return code != cudaSuccess
             ? code
             : cudaStreamWaitEvent(stream_slot.stream, stream_slot.staging_done[0], 0);
}

ck_status make_current(int32_t index, const DeviceGuard &guard, const ck_gpu_device &description,
                       ck_error *error) {
  Device &device = *guard.device;
  StreamSlot &stream_slot = *guard.stream_slot;
  const Lock lock(device.mutex);
  const bool is_current = device.context != nullptr && device.context == guard.previous;
  cudaError_t code = is_current ? cudaSuccess : cudaSetDevice(index);
  if (code == cudaSuccess && !has_started(device)) {
    device.index = index;
    device.description = description;
    code = start(device);
  }
  if (code == cudaSuccess && stream_slot.stream == nullptr)
    code = start(stream_slot);
  if (code == cudaSuccess && &stream_slot != device.stream_slots)
    code = wait_for_first_slot(device, stream_slot);
  return check(error, code, CK_ERROR_RUNTIME, "starting the GPU");
}

void on_started_devices(void (*action)(Device &)) {
  for (Device &device : devices) {
    DeviceGuard guard;
    ck_error ignored;
    if (!has_started(device) || enter_device(device.index, 0, &guard, &ignored) != CK_OK)
      continue;
    action(device);
    leave_device(guard);
  }
}

} // namespace

ck_status enter_device(int32_t index, int32_t stream_slot, DeviceGuard *guard, ck_error *error) {
  ck_gpu_device description;
  CK_TRY(ck_set_failed_gpu(error, index + 1, ck_gpu_describe(index, &description, error)));
  if (stream_slot < 0 || stream_slot >= CK_GPU_STREAM_SLOTS)
    return ck_fail(error, CK_ERROR_ARGUMENT, "A GPU runs at most %d shards at once.",
                   CK_GPU_STREAM_SLOTS);
  *guard = DeviceGuard{&devices[index], &devices[index].stream_slots[stream_slot], nullptr};
  (void)call_driver(Driver::get_context, &guard->previous);
  const ck_status status = make_current(index, *guard, description, error);
  if (status != CK_OK)
    leave_device(*guard);
  return ck_set_failed_gpu(error, index + 1, status);
}

// This uses the driver API, since cudaSetDevice() would create a context on the caller's device. A
// caller without a context uses device 0 by default, so that device can stay current, which spares
// the next call a switch.
void leave_device(const DeviceGuard &guard) {
  if (guard.previous == nullptr ? guard.device != devices : guard.previous != guard.device->context)
    (void)call_driver(Driver::set_context, guard.previous);
}

Device &device_at(int32_t index) {
  return devices[index];
}

} // namespace ck

bool ck_gpu_started(void) {
  for (const ck::Device &device : ck::devices)
    if (ck::has_started(device))
      return true;
  return false;
}

int64_t ck_gpu_reserve(int32_t device) {
  return ck::devices[device].pool.counts.reserve;
}

void ck_gpu_probe(void) {
  ck::on_started_devices([](ck::Device &device) {
    ck_error ignored;
    (void)ck::check(&ignored, cudaStreamQuery(device.stream_slots[0].stream), CK_ERROR_RUNTIME,
                    "waiting");
  });
}

void ck_gpu_stop(void) {
  ck::on_started_devices(ck::stop_device);
}
