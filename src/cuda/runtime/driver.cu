// Looks up the driver's functions on first use, so that the package loads without a driver.
#include "cuda/runtime/driver.cuh"

#include "core/base/base.h"

#include <dlfcn.h>

namespace ck {
namespace {

// The runtime has loaded the driver by now.
void *look_up(const char *name) {
  static void *const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver == nullptr ? nullptr : dlsym(driver, name);
}

} // namespace

void *driver_function(Driver name) {
  static void *const functions[] = {look_up("cuCtxGetCurrent"), look_up("cuCtxSetCurrent"),
                                    look_up("cuMemGetAddressRange_v2")};
  return functions[static_cast<int>(name)];
}

} // namespace ck
