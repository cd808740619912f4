// CUDA's errors as statuses, and what the process keeps on each card between calls.
#ifndef CK_CUDA_RUNTIME_RUNTIME_CUH
#define CK_CUDA_RUNTIME_RUNTIME_CUH

#include "core/base/memory_pool.h"
#include "cuda/gpu.h"
#include "cuda/runtime/mutex.cuh"

#include <cuda_runtime.h>

namespace ck {

// Uploads pass through a ring of pinned slots, so that the host fills one while the card reads
// another. A slot takes a sixth of a millisecond on PCIe 5, long enough to hide a launch.
constexpr int staging_buffers = 4;
constexpr int64_t staging_cells = 1 << 20;

constexpr int max_devices = 32; // the width of the `device` mask

// One queue of work on a card, which one thread uses at a time.
struct StreamSlot {
  cudaStream_t stream;
  void *blas; // cuBLAS's handle, which the first gemm creates (array/blas.cu)
  int (*destroy_blas)(void *);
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

} // namespace ck

#endif
