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
constexpr int ring_slots = 4;
constexpr int64_t slot_cells = 1 << 20;

constexpr int most_cards = 32; // the width of the `device` mask

struct Mutex {
  pthread_mutex_t posix = PTHREAD_MUTEX_INITIALIZER;
};

class Lock {
public:
  explicit Lock(Mutex &mutex) : held(mutex) {
    (void)pthread_mutex_lock(&held.posix);
  }
  Lock(const Lock &) = delete;
  ~Lock() {
    (void)pthread_mutex_unlock(&held.posix);
  }

private:
  Mutex &held;
};

// One queue of work on a card, which one thread uses at a time.
struct Lane {
  cudaStream_t stream;
  void *blas; // cuBLAS's handle, from the first product on
  double *ring;
  cudaEvent_t slot_done[ring_slots];
  int next_slot;
};

// Small blocks of one size that arrays have left, and that the first lane takes again without a
// call to the driver.
struct Shelf {
  static constexpr int capacity = 1 << 14;
  int64_t bytes;
  int count;
  void *blocks[capacity];
};

struct Pool {
  cudaMemPool_t handle; // null where the driver has no pools
  ck_pool counts;
  Shelf *shelves;
  int next_cleared;   // the shelf that gives way to a new size
  int64_t threshold;  // above which it gives memory back
  int64_t attainable; // the card's free memory and the pool's own,
  double measured_at; // as of this time; 0 to measure again
};

struct Card {
  int32_t index;
  ck_gpu_device description;
  int double_slowdown; // against single precision
  void *context;
  Mutex mutex; // for the pool, and for starting a lane
  Pool pool;
  Lane lanes[CK_GPU_STREAM_SLOTS];
};

// Makes a card current, starting it and the lane on first use, and later restores the caller's
// context.
struct Visit {
  Card *card;
  Lane *lane;
  void *previous;
};

ck_status enter(int32_t index, int32_t lane, Visit *visit, ck_error *error);
void leave(const Visit &visit);

// A card that has started, without making it current.
Card &card_at(int32_t index);

// What the runtime does not offer.
enum class Driver { get_context, set_context, address_range };

void *driver_function(Driver name);

// Returns whether the call succeeded.
template <class... Arguments> bool call_driver(Driver name, Arguments... arguments) {
  void *const function = driver_function(name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

cudaError_t start_pool(Card &card);
void stop_pool(Card &card);
ck_status allocate(const Visit &visit, int64_t bytes, void **memory, ck_error *error);
void deallocate(const Visit &visit, void *memory, int64_t bytes);
ck_status find_room(Card &card, int64_t *bytes, ck_error *error);

void stop_blas(const Lane &lane);

} // namespace ck

#endif
