// Supplies the one function that a new clang calls and an old libomp lacks.
#include "core/base/openmp.h"

#ifdef CK_OLD_LIBOMP
// It is empty in libomp too.
__attribute__((visibility("hidden"))) void __kmpc_dispatch_deinit(void *location, int thread) {
  (void)location;
  (void)thread;
}
#endif
