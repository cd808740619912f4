// What the process keeps for each device between calls: its context, memory pool and streams.
#ifndef CK_CUDA_RUNTIME_RUNTIME_CUH
#define CK_CUDA_RUNTIME_RUNTIME_CUH

#include "core/backend/backend.h"
#include "core/base/memory_pool.h"
#include "cuda/gpu.h"
#include "cuda/runtime/mutex.cuh"

#include <cuda_runtime.h>

namespace ck {

// Copies pass through a few staging buffers of pinned host memory in turn, so that the host can
// fill one while the device reads another. Copying one takes a sixth of a millisecond on PCIe 5,
// which is long enough to hide the cost of a launch.
constexpr int staging_buffers = 4;
constexpr int64_t staging_cells = 1 << 20;

constexpr int max_devices = 32; // the bits in the `device` mask of the R functions

// What guarded_means() leaves for the host (core/backend/backend.h).
struct Snapshot {
  int64_t cells[CK_MAX_SNAPSHOT_CELLS];
  bool has_moved;
};

// A CUDA stream with its staging buffers. One thread uses it at a time.
struct StreamSlot {
  cudaStream_t stream;
  void *blas; // cuBLAS's handle, which the first gemm creates (array/blas.cu)
  int (*destroy_blas)(void *);
  double *staging;
  // Each buffer's event follows the last work that uses the buffer.
  cudaEvent_t staging_done[staging_buffers];
  int next_staging;
  Snapshot *snapshot; // in pinned memory, after the buffers
  cudaEvent_t snapshot_taken;
  const ck_backend *snapshot_reader; // that has yet to read it, or null
};

// Small blocks of one size that arrays have freed. The first stream slot reuses them without a call
// to the driver.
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
  int next_evicted;   // the free list that the next new size replaces
  int64_t threshold;  // CUDA's release threshold, above which the pool gives memory back
  int64_t attainable; // the device's free memory plus the pool's own
  double queried_at;  // when `attainable` was measured; 0 to measure it again
};

struct Device {
  int32_t index;
  ck_gpu_device description;
  void *context;
  Mutex mutex; // guards the pool, and the starting of a stream slot
  Pool pool;
  StreamSlot stream_slots[CK_GPU_STREAM_SLOTS];
};

// A device and stream slot in use, from enter_device() to leave_device() (device.cuh). `previous`
// is the context that the thread had before, or null.
struct DeviceGuard {
  Device *device;
  StreamSlot *stream_slot;
  void *previous;
};

} // namespace ck

#endif
