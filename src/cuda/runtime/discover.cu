// Finds the driver and the devices, and whether this build has code for them.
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

} // namespace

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
  // Asking the driver takes about a millisecond, as long as a small fit.
  static ck_gpu_device devices[ck::max_devices];
  CK_TRY(ck::check_not_lost(error));
  if (device < 0 || device >= ck_gpu_discover().count)
    return ck_fail(error, CK_ERROR_NO_DEVICE, "GPU %d is not usable. See gpu_diagnose().",
                   device + 1);
  const ck::Lock lock(mutex);
  ck_gpu_device &known = devices[device];
  if (known.major == 0) {
    cudaDeviceProp properties;
    CK_TRY(ck::check(error, cudaGetDeviceProperties(&properties, device), CK_ERROR_NO_DEVICE,
                     "describing a GPU"));
    std::snprintf(known.name, sizeof known.name, "%s", properties.name);
    known.major = properties.major;
    known.minor = properties.minor;
    known.multiprocessors = properties.multiProcessorCount;
    known.memory = static_cast<int64_t>(properties.totalGlobalMem);
    known.shared_memory = static_cast<int64_t>(properties.sharedMemPerBlockOptin);
    known.has_code = has_code(properties.major, properties.minor);
  }
  *description = known;
  return CK_OK;
}
