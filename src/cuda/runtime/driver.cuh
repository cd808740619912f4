// Calls the few functions of CUDA's driver API that its runtime API has no equivalent of.
#ifndef CK_CUDA_RUNTIME_DRIVER_CUH
#define CK_CUDA_RUNTIME_DRIVER_CUH

#include "core/base/base.h"

namespace ck {

enum class Driver { get_context, set_context, address_range };

void *driver_function(Driver name);

// Returns whether the call succeeded.
template <class... Arguments> bool call_driver(Driver name, Arguments... arguments) {
  void *const function = driver_function(name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

} // namespace ck

#endif
