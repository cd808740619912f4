// Finds the driver and the devices, and whether this build has code for them.
#include "cuda/runtime/discover.cuh"

#include "core/base/host.h"
#include "core/base/status.h"
#include "cuda/gpu.h"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/mutex.cuh"
#include "cuda/runtime/runtime.cuh"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

// CUDA does not survive a fork, so only the process that started it may use it.
std::atomic<int64_t> starting_process;

// Guards the answers that are asked of the driver once and then cached.
ck::Mutex mutex;

// Asking the driver takes about a millisecond, as long as a small fit.
ck_gpu_device devices[ck::max_devices];

// Machine code (sm_80) runs on later devices of the same major version, unless its name ends in
// "a". PTX (compute_80) runs on all later devices.
bool has_code(int major, int minor) {
  const long capability = 10 * major + minor;
  for (const char *at = CK_ARCHITECTURES; (at = std::strchr(at, '_')) != nullptr;) {
    const bool is_ptx = at[-1] == 'e';
    char *end = nullptr;
    const long built = std::strtol(at + 1, &end, 10);
    if (*end == 'a' ? built == capability : built <= capability && (is_ptx || built / 10 == major))
      return true;
    at = end;
  }
  return false;
}

// Leaves `description` as it is on failure. What CUDA 13 has dropped from cudaDeviceProp is asked
// for as an attribute.
cudaError_t describe(int index, ck_gpu_device *description) {
  cudaDeviceProp properties = {};
  cudaError_t code = cudaGetDeviceProperties(&properties, index);
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    if (code == cudaSuccess)
      code = cudaDeviceGetAttribute(&value, name, index);
    return value;
  };
  ck_gpu_device device = {};
  std::snprintf(device.name, sizeof device.name, "%s", properties.name);
  device.major = properties.major;
  device.minor = properties.minor;
  device.multiprocessors = properties.multiProcessorCount;
  device.memory = static_cast<int64_t>(properties.totalGlobalMem);
  device.shared_memory = static_cast<int64_t>(properties.sharedMemPerBlockOptin);
  device.shared_memory_per_multiprocessor =
      static_cast<int32_t>(properties.sharedMemPerMultiprocessor);
  device.registers = properties.regsPerMultiprocessor;
  device.warp_size = properties.warpSize;
  device.clock_khz = attribute(cudaDevAttrClockRate);
  device.memory_clock_khz = attribute(cudaDevAttrMemoryClockRate);
  device.memory_bus_bits = properties.memoryBusWidth;
  device.double_slowdown = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio);
  device.compute_mode = attribute(cudaDevAttrComputeMode);
  device.is_integrated = properties.integrated != 0;
  device.has_ecc = properties.ECCEnabled != 0;
  device.has_watchdog = attribute(cudaDevAttrKernelExecTimeout) != 0;
  device.has_code = has_code(properties.major, properties.minor);
  if (code == cudaSuccess)
    *description = device;
  return code;
}

} // namespace

void ck::record_rejection(int32_t index, cudaError_t code) {
  const Lock lock(mutex);
  devices[index].rejection = cudaGetErrorString(code);
}

ck_gpu_discovery ck_gpu_discover(void) {
  static ck_gpu_discovery ready; // a process sees the same devices until it ends
  ck_gpu_discovery discovery = {CK_GPU_NO_DRIVER, 0, CUDART_VERSION, 0, CK_ARCHITECTURES, ""};
  if (starting_process != 0 && starting_process != ck_process_id()) {
    discovery.state = CK_GPU_FORKED;
    return discovery;
  }
  const ck::Lock lock(mutex);
  if (ck::fatal_error() != cudaSuccess) {
    discovery.state = CK_GPU_LOST;
    discovery.driver_version = ready.driver_version;
    discovery.detail = cudaGetErrorString(ck::fatal_error());
    return discovery;
  }
  if (ready.count > 0)
    return ready;
  if (cudaDriverGetVersion(&discovery.driver_version) != cudaSuccess ||
      discovery.driver_version == 0)
    return discovery;
  starting_process = ck_process_id();
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess && count > 0) {
    discovery.state = CK_GPU_READY;
    discovery.count = min(count, ck::max_devices);
    ready = discovery;
  } else if (code == cudaSuccess || code == cudaErrorNoDevice) {
    discovery.state = CK_GPU_NO_DEVICE;
  } else {
    discovery.state = code == cudaErrorInsufficientDriver ? CK_GPU_OLD_DRIVER : CK_GPU_FAILED;
    discovery.detail = cudaGetErrorString(code);
  }
  (void)cudaGetLastError();
  return discovery;
}

ck_status ck_gpu_describe(int32_t device, ck_gpu_device *description, ck_error *error) {
  CK_TRY(ck::check_not_lost(error));
  if (device < 0 || device >= ck_gpu_discover().count)
    return ck_fail(error, CK_ERROR_NO_DEVICE, "GPU %d is not usable. See gpu_diagnose().",
                   device + 1);
  const ck::Lock lock(mutex);
  ck_gpu_device &known = devices[device];
  if (known.major == 0)
    CK_TRY(ck::check(error, describe(device, &known), CK_ERROR_NO_DEVICE, "describing a GPU"));
  *description = known;
  return CK_OK;
}
