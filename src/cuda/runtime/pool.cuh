// A device's memory pool: CUDA's stream-ordered allocator, with a limit, a reserve and counts.
#ifndef CK_CUDA_RUNTIME_POOL_CUH
#define CK_CUDA_RUNTIME_POOL_CUH

#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "cuda/runtime/runtime.cuh"

#include <cuda_runtime.h>

namespace ck {

// The caller must keep other threads from the device. The other functions lock it themselves.
cudaError_t start_pool(Device &device);
void stop_pool(Device &device);

// Both take effect in the order of the guard's stream.
ck_status allocate(const DeviceGuard &guard, int64_t bytes, void **memory, ck_error *error);
void deallocate(const DeviceGuard &guard, void *memory, int64_t bytes);

// The bytes that `allocate` could still give: without the pool's limit, and within it.
ck_status spare_bytes(Device &device, int64_t *bytes, ck_error *error);
ck_status available_bytes(Device &device, int64_t *bytes, ck_error *error);

// Three ways to free an array's block, which belongs to the first stream slot. The first puts it on
// a free list without a call to the driver, and returns whether it could. The second frees it, and
// starts a free list for its size. The third only counts it as freed, for a device that is
// unusable.
bool try_cache_array_block(Device &device, void *memory, int64_t bytes);
void free_array_block(const DeviceGuard &guard, void *memory, int64_t bytes);
void forget_array_block(Device &device, int64_t bytes);

// The work of ck_gpu_pool(), ck_gpu_set_pool() and ck_gpu_trim(), on a device that is current.
ck_status pool_counts(Device &device, ck_pool *counts, ck_error *error);
ck_status set_pool_limits(const DeviceGuard &guard, int64_t reserve, int64_t limit,
                          ck_error *error);
ck_status trim_pool(Device &device, ck_error *error);

} // namespace ck

#endif
