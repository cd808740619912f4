// CUDA's errors as statuses, and what the process keeps on each card between calls.
#ifndef CK_RUNTIME_CUH
#define CK_RUNTIME_CUH

#include "gpu.h"

#include <cuda_runtime.h>

namespace ck {

// `kind` is the status unless the code names a better one. `doing` completes "failed while".
ck_status check(ck_error *error, cudaError_t code, ck_status kind, const char *doing);

// Uploads pass through a ring of pinned slots, so that the host fills one while the card reads
// another. A slot takes a sixth of a millisecond on PCIe 5, long enough to hide a launch.
constexpr int ring_slots = 4;
constexpr int64_t slot_cells = 1 << 20;

struct Card {
  int32_t index;
  ck_gpu_card description;
  int double_slowdown; // against single precision
  cudaStream_t stream;
  cudaMemPool_t pool; // null where the driver has no pools
  ck_pool counts;
  int64_t threshold; // the pool's, above which it gives memory back
  void *blas;        // cuBLAS's handle, from the first product on
  double *ring;
  cudaEvent_t slot_done[ring_slots];
  int next_slot;
};

// Makes a card current, starting it on first use, and later restores the caller's context.
struct Visit {
  Card *card;
  void *previous;
};

ck_status enter(int32_t index, Visit *visit, ck_error *error);
void leave(const Visit &visit);

void *driver_function(const char *name);

// For what the runtime does not offer. Returns whether the call succeeded.
template <class... Arguments> bool call_driver(const char *name, Arguments... arguments) {
  void *const function = driver_function(name);
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

cudaError_t start_pool(Card &card);
ck_status allocate(Card &card, int64_t bytes, void **memory, ck_error *error);
void deallocate(Card &card, void *memory, int64_t bytes);

void stop_blas(const Card &card);

} // namespace ck

#endif
