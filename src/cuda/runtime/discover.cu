// Finds the driver and the cards, and whether this build can run on them.
#include "core/base/host.h"
#include "core/base/status.h"
#include "cuda/gpu.h"
#include "cuda/runtime/runtime.cuh"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace {

// CUDA does not survive a fork, so only the process that started it may use it.
std::atomic<int64_t> starting_process;

// For what is asked of the driver only once.
ck::Mutex mutex;

std::atomic<cudaError_t> fatal_error;

// After these, every later call fails until the process ends.
bool is_fatal(cudaError_t code) {
  for (const cudaError_t fatal :
       {cudaErrorIllegalAddress, cudaErrorLaunchTimeout, cudaErrorAssert,
        cudaErrorHardwareStackError, cudaErrorIllegalInstruction, cudaErrorMisalignedAddress,
        cudaErrorInvalidAddressSpace, cudaErrorInvalidPc, cudaErrorLaunchFailure,
        cudaErrorECCUncorrectable, cudaErrorNvlinkUncorrectable, cudaErrorExternalDevice,
        cudaErrorContextIsDestroyed})
    if (code == fatal)
      return true;
  return false;
}

// Machine code runs on later cards of its major version, unless it ends in "a". PTX runs on all
// later cards.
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

ck_status ck::check_not_lost(ck_error *error) {
  if (fatal_error == cudaSuccess)
    return CK_OK;
  return ck_fail(error, CK_ERROR_NO_DEVICE,
                 "The GPU is lost to this process, with its arrays: %s. Restart R to use it again. "
                 "The CPU back end still works.",
                 cudaGetErrorString(fatal_error));
}

ck_status ck::check(ck_error *error, cudaError_t code, ck_status kind, const char *doing) {
  if (code == cudaSuccess)
    return CK_OK;
  (void)cudaGetLastError();
  if (is_fatal(code))
    fatal_error = code;
  CK_TRY(check_not_lost(error));
  const char *advice = "Try backend = \"cpu\", and see gpu_diagnose().";
  if (code == cudaErrorMemoryAllocation) {
    kind = CK_ERROR_MEMORY;
    advice = "Free some of the GPU's memory, or use backend = \"cpu\".";
  } else if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorUnsupportedPtxVersion) {
    kind = CK_ERROR_UNSUPPORTED;
    advice = "This build is for " CK_ARCHITECTURES ": install the package again on this machine.";
  } else if (code == cudaErrorDevicesUnavailable || code == cudaErrorInitializationError) {
    kind = CK_ERROR_NO_DEVICE;
  }
  return ck_fail(error, kind, "CUDA failed while %s: %s. %s", doing, cudaGetErrorString(code),
                 advice);
}

ck_gpu_discovery ck_gpu_discover(void) {
  static ck_gpu_discovery ready; // a process sees the same cards for life
  ck_gpu_discovery discovery = {CK_GPU_NO_DRIVER, 0, CUDART_VERSION, 0, CK_ARCHITECTURES, ""};
  if (starting_process != 0 && starting_process != ck_process_id()) {
    discovery.state = CK_GPU_FORKED;
    return discovery;
  }
  const ck::Lock lock(mutex);
  if (fatal_error != cudaSuccess) {
    discovery.state = CK_GPU_LOST;
    discovery.driver_version = ready.driver_version;
    discovery.detail = cudaGetErrorString(fatal_error);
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
