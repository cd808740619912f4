// CUDA's errors as statuses, and what the process keeps on each card between calls.
#ifndef CK_CUDA_RUNTIME_RUNTIME_CUH
#define CK_CUDA_RUNTIME_RUNTIME_CUH

#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "cuda/gpu.h"

#include <cuda_runtime.h>
#include <pthread.h>

namespace ck {

// `kind` is the status unless the code names a better one. `doing` completes "failed while".
ck_status check(ck_error *error, cudaError_t code, ck_status kind, const char *doing);

// The error to give once CUDA has failed for good, or else CK_OK.
ck_status check_not_lost(ck_error *error);

// Uploads pass through a ring of pinned slots, so that the host fills one while the card reads
// another. A slot takes a sixth of a millisecond on PCIe 5, long enough to hide a launch.
constexpr int staging_buffers = 4;
constexpr int64_t staging_cells = 1 << 20;

constexpr int max_devices = 32; // the width of the `device` mask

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

// One queue of work on a card, which one thread uses at a time.
struct StreamSlot {
  cudaStream_t stream;
  void *blas; // cuBLAS's handle, from the first product on
  double *staging;
  cudaEvent_t staging_done[staging_buffers];
  int next_staging;
};

// Small blocks of one size that arrays have left, and that the first lane takes again without a
// call to the driver.
struct FreeList {
  static constexpr int capacity = 1 << 14;
  int64_t bytes;
  int count;
  void *blocks[capacity];
};

struct Pool {
  cudaMemPool_t handle; // null where the driver has no pools
  ck_pool counts;
  FreeList *free_lists;
  int next_evicted;   // the shelf that gives way to a new size
  int64_t threshold;  // above which it gives memory back
  int64_t attainable; // the card's free memory and the pool's own,
  double queried_at;  // as of this time; 0 to measure again
};

struct Device {
  int32_t index;
  ck_gpu_device description;
  int double_slowdown; // against single precision
  void *context;
  Mutex mutex; // for the pool, and for starting a lane
  Pool pool;
  StreamSlot stream_slots[CK_GPU_STREAM_SLOTS];
};

// Makes a card current, starting it and the lane on first use, and later restores the caller's
// context.
struct DeviceGuard {
  Device *device;
  StreamSlot *stream_slot;
  void *previous;
};

ck_status enter_device(int32_t index, int32_t stream_slot, DeviceGuard *guard, ck_error *error);
void leave_device(const DeviceGuard &guard);

// A card that has started, without making it current.
Device &device_at(int32_t index);

// What the runtime does not offer.
enum class Driver { get_context, set_context, address_range };

void *driver_function(Driver name);

// Returns whether the call succeeded.
template <class... Arguments> bool call_driver(Driver name, Arguments... arguments) {
  void *const function = driver_function(name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

cudaError_t start_pool(Device &device);
void stop_pool(Device &device);
ck_status allocate(const DeviceGuard &guard, int64_t bytes, void **memory, ck_error *error);
void deallocate(const DeviceGuard &guard, void *memory, int64_t bytes);
ck_status available_bytes(Device &device, int64_t *bytes, ck_error *error);

void stop_blas(const StreamSlot &stream_slot);

} // namespace ck

#endif
