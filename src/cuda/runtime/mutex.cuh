// A mutex, and a lock that holds it until the end of a block.
#ifndef CK_CUDA_RUNTIME_MUTEX_CUH
#define CK_CUDA_RUNTIME_MUTEX_CUH

#include "core/base/base.h"

#include <pthread.h>

namespace ck {

struct Mutex {
  pthread_mutex_t posix = PTHREAD_MUTEX_INITIALIZER;
};

class Lock {
public:
  explicit Lock(Mutex &mutex) : locked(mutex) {
    (void)pthread_mutex_lock(&locked.posix);
  }
  Lock(const Lock &) = delete;
  ~Lock() {
    (void)pthread_mutex_unlock(&locked.posix);
  }

private:
  Mutex &locked;
};

} // namespace ck

#endif
