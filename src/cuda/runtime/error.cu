// Writes the message for each of CUDA's errors, with advice on what to do about it.
#include "cuda/runtime/error.cuh"

#include "core/base/status.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <initializer_list>

namespace ck {
namespace {

std::atomic<cudaError_t> last_fatal_error;

// The headers of older toolkits lack these names.
constexpr int contained = 226;
constexpr int tensor_memory_leak = 721;
constexpr int mps_client_terminated = 810;
#if CUDART_VERSION >= 13000
static_assert(contained == cudaErrorContained && tensor_memory_leak == cudaErrorTensorMemoryLeak &&
              mps_client_terminated == cudaErrorMpsClientTerminated);
#endif

bool is_among(int code, std::initializer_list<int> codes) {
  return std::find(codes.begin(), codes.end(), code) != codes.end();
}

// After these, every later call fails until the process ends.
bool is_fatal(cudaError_t code) {
  return is_among(
      code, {cudaErrorIllegalAddress, cudaErrorLaunchTimeout, cudaErrorAssert,
             cudaErrorHardwareStackError, cudaErrorIllegalInstruction, cudaErrorMisalignedAddress,
             cudaErrorInvalidAddressSpace, cudaErrorInvalidPc, cudaErrorLaunchFailure,
             cudaErrorECCUncorrectable, cudaErrorNvlinkUncorrectable, cudaErrorExternalDevice,
             cudaErrorContextIsDestroyed, contained, tensor_memory_leak, mps_client_terminated});
}

// From 1, as in ck_error.
int32_t current_gpu() {
  int index = 0;
  if (cudaGetDevice(&index) != cudaSuccess)
    (void)cudaGetLastError();
  return index + 1;
}

ck_status describe_failure(ck_error *error, cudaError_t code, ck_status kind, const char *doing) {
  CK_TRY(check_not_lost(error));
  const char *advice = "Try backend = \"cpu\", and see gpu_diagnose().";
  if (code == cudaErrorMemoryAllocation) {
    kind = CK_ERROR_MEMORY;
    advice = "Free some of the GPU's memory, or use backend = \"cpu\".";
  } else if (rejects_code(code)) {
    kind = CK_ERROR_UNSUPPORTED;
    advice = code == cudaErrorUnsupportedPtxVersion
                 ? "Update the driver, or install the package again on this machine."
                 : "This build is for " CK_ARCHITECTURES
                   ": install the package again on this machine.";
  } else if (code == cudaErrorDevicesUnavailable) {
    kind = CK_ERROR_NO_DEVICE;
    advice = "Another process may have the GPU to itself: see `compute_mode` in gpu_devices().";
  } else if (code == cudaErrorInitializationError) {
    kind = CK_ERROR_NO_DEVICE;
  }
  // A few of CUDA's texts end with a full stop.
  const char *text = cudaGetErrorString(code);
  const char *stop = text[std::strlen(text) - 1] == '.' ? "" : ".";
  return ck_fail(error, kind, "CUDA failed while %s: %s%s %s", doing, text, stop, advice);
}

} // namespace

bool rejects_code(cudaError_t code) {
  return is_among(code, {cudaErrorNoKernelImageForDevice, cudaErrorInvalidKernelImage,
                         cudaErrorInvalidDeviceFunction, cudaErrorInvalidPtx,
                         cudaErrorUnsupportedPtxVersion, cudaErrorJitCompilerNotFound,
                         cudaErrorJitCompilationDisabled});
}

cudaError_t fatal_error() {
  return last_fatal_error;
}

ck_status check_not_lost(ck_error *error) {
  if (last_fatal_error == cudaSuccess)
    return CK_OK;
  return ck_fail(error, CK_ERROR_NO_DEVICE,
                 "The GPU is lost to this process, with its arrays: %s. Restart R to use it again. "
                 "The CPU back end still works.",
                 cudaGetErrorString(last_fatal_error));
}

ck_status check(ck_error *error, cudaError_t code, ck_status kind, const char *doing) {
  if (code == cudaSuccess)
    return CK_OK;
  (void)cudaGetLastError();
  if (is_fatal(code))
    last_fatal_error = code;
  return ck_set_failed_gpu(error, current_gpu(), describe_failure(error, code, kind, doing));
}

} // namespace ck
