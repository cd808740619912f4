// Writes the message for each of CUDA's errors, with advice on what to do about it.
#include "cuda/runtime/error.cuh"

#include "core/base/status.h"

#include <atomic>
#include <initializer_list>

namespace ck {
namespace {

std::atomic<cudaError_t> last_fatal_error;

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

} // namespace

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

} // namespace ck
