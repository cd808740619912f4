// Allocates device memory from a CUDA memory pool, or with cudaMalloc() where the driver has none.
// The reserve is the most freed memory that the pool keeps for reuse.
#include "cuda/runtime/pool.cuh"

#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "cuda/gpu.h"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/mutex.cuh"
#include "cuda/runtime/runtime.cuh"

#include <atomic>
#include <cstdlib>

namespace ck {
namespace {

// By default the reserve is the device's memory divided by this. R's garbage collector runs each
// time that arrays of that many bytes have been written, and must take less time than the writing.
constexpr int reserve_share = 8;

// The release threshold is updated only when it is off by this many bytes.
constexpr int64_t slack = 1 << 24;

// spare_bytes() leaves a margin for the pool's rounding, and for kernels that are yet to be
// loaded: `min_margin`, or the device's memory divided by `margin_share` if that is more.
constexpr int64_t min_margin = 1 << 28;
constexpr int margin_share = 64;

// The driver is slow to count free memory, so its answer is reused for this many seconds.
constexpr double query_lifetime = 1;

// A block of at least this many bytes is compared with the free memory before it is requested.
constexpr int64_t min_checked_block = 1 << 20;

// A free list holds at most `max_list_bytes`, and at most an equal share of the reserve. CUDA
// rounds a block up to a multiple of `min_block`, so the lists count it that way too.
constexpr int n_free_lists = 16;
constexpr int64_t max_list_bytes = 1 << 23;
constexpr int64_t max_listed_block = 1 << 18;
constexpr int64_t min_block = 512;

std::atomic<int64_t> live_blocks;

// The caller of a function in this namespace must hold the device's mutex.

// CUDA's release threshold includes the memory in use and the reserve does not, so the threshold
// has to change with the use.
void update_threshold(Pool &pool, int64_t tolerance) {
  const int64_t wanted = pool.counts.used + ck_min(pool.counts.reserve, INT64_MAX / 2);
  if (pool.handle == nullptr || llabs(wanted - pool.threshold) < tolerance)
    return;
  pool.threshold = wanted;
  (void)cudaMemPoolSetAttribute(pool.handle, cudaMemPoolAttrReleaseThreshold, &pool.threshold);
}

void count(Pool &pool, int blocks, int64_t bytes) {
  live_blocks += blocks;
  pool.counts.allocations += blocks;
  pool.counts.used += blocks * bytes;
}

void free_to_driver(const Pool &pool, const StreamSlot &stream_slot, void *memory) {
  if ((pool.handle == nullptr ? cudaFree(memory) : cudaFreeAsync(memory, stream_slot.stream)) !=
      cudaSuccess)
    (void)cudaGetLastError();
}

FreeList *find_free_list(const Pool &pool, int64_t bytes) {
  for (int i = 0; bytes <= max_listed_block && i < n_free_lists; i++)
    if (pool.free_lists[i].bytes == bytes)
      return &pool.free_lists[i];
  return nullptr;
}

// Returns whether there was a free list for the block's size that was not full.
bool push_free_block(Pool &pool, void *memory, int64_t bytes) {
  FreeList *list = find_free_list(pool, bytes);
  const int64_t capacity = ck_min(max_list_bytes, pool.counts.reserve / n_free_lists);
  static_assert(max_list_bytes / min_block <= FreeList::capacity);
  if (list == nullptr || (list->count + 1) * ck_round_up(bytes, min_block) > capacity)
    return false;
  list->blocks[list->count++] = memory;
  count(pool, -1, bytes);
  return true;
}

void clear(const Device &device, FreeList &list) {
  while (list.count > 0)
    free_to_driver(device.pool, device.stream_slots[0], list.blocks[--list.count]);
}

void clear_free_lists(const Device &device) {
  for (int i = 0; device.pool.free_lists != nullptr && i < n_free_lists; i++)
    clear(device, device.pool.free_lists[i]);
}

void add_free_list(Device &device, int64_t bytes) {
  Pool &pool = device.pool;
  if (bytes > max_listed_block || find_free_list(pool, bytes) != nullptr)
    return;
  FreeList &list = pool.free_lists[pool.next_evicted];
  pool.next_evicted = (pool.next_evicted + 1) % n_free_lists;
  clear(device, list);
  list.bytes = bytes;
}

cudaError_t request(const DeviceGuard &guard, int64_t bytes, void **memory) {
  FreeList *list = guard.stream_slot == guard.device->stream_slots
                       ? find_free_list(guard.device->pool, bytes)
                       : nullptr;
  if (list != nullptr && list->count > 0) {
    *memory = list->blocks[--list->count];
    return cudaSuccess;
  }
  const cudaMemPool_t pool = guard.device->pool.handle;
  return pool == nullptr ? cudaMalloc(memory, bytes)
                         : cudaMallocFromPoolAsync(memory, bytes, pool, guard.stream_slot->stream);
}

// Gives all cached memory back to the driver. A block that was freed on a stream can go only once
// that stream has reached the call, so this waits for every stream.
cudaError_t trim(const Device &device) {
  clear_free_lists(device);
  cudaError_t code = cudaSuccess;
  for (const StreamSlot &stream_slot : device.stream_slots)
    if (code == cudaSuccess && stream_slot.stream != nullptr)
      code = cudaStreamSynchronize(stream_slot.stream);
  return code != cudaSuccess || device.pool.handle == nullptr
             ? code
             : cudaMemPoolTrimTo(device.pool.handle, 0);
}

cudaError_t query_memory(Pool &pool, ck_pool *now) {
  *now = pool.counts;
  size_t free = 0;
  size_t total = 0;
  int64_t reserved = 0;
  cudaError_t code = cudaMemGetInfo(&free, &total);
  if (code == cudaSuccess && pool.handle != nullptr)
    code = cudaMemPoolGetAttribute(pool.handle, cudaMemPoolAttrReservedMemCurrent, &reserved);
  now->free = static_cast<int64_t>(free);
  now->total = static_cast<int64_t>(total);
  now->cached = ck_max(reserved - now->used, 0);
  pool.attainable = now->free + now->cached + now->used;
  pool.queried_at = code == cudaSuccess ? ck_seconds() : 0;
  return code;
}

bool query_is_recent(const Pool &pool) {
  return pool.queried_at != 0 && ck_seconds() - pool.queried_at <= query_lifetime;
}

// Under WSL 2 the driver grants more memory than is free, and keeps the excess in the host's
// memory, where kernels are many times slower. This refuses such a block, as Linux's driver would.
// An integrated GPU is exempt, since its count of free memory leaves out the system's file cache.
cudaError_t check_free_memory(Device &device, int64_t bytes) {
  Pool &pool = device.pool;
  if (bytes > device.description.memory)
    return cudaErrorMemoryAllocation;
  const auto fits = [&] { return bytes <= pool.attainable - pool.counts.used; };
  if (bytes < min_checked_block || device.description.is_integrated ||
      (query_is_recent(pool) && fits()))
    return cudaSuccess;
  ck_pool now;
  const cudaError_t code = query_memory(pool, &now);
  return code != cudaSuccess || fits() ? code : cudaErrorMemoryAllocation;
}

// Completes an error whose message says why a block was refused.
ck_status refuse(const Device &device, int64_t bytes, ck_error *error) {
  error->bytes = bytes;
  return ck_set_failed_gpu(error, device.index + 1, CK_ERROR_MEMORY);
}

ck_status allocate_block(const DeviceGuard &guard, int64_t bytes, void **memory, ck_error *error) {
  Device &device = *guard.device;
  Pool &pool = device.pool;
  if (ck_pool_admit(&pool.counts, bytes, error) != CK_OK)
    return refuse(device, bytes, error);
  cudaError_t code = check_free_memory(device, bytes);
  if (code == cudaSuccess) {
    code = request(guard, bytes, memory);
    if (code == cudaErrorMemoryAllocation && trim(device) == cudaSuccess) {
      (void)cudaGetLastError();
      code = request(guard, bytes, memory);
    }
  }
  if (code == cudaSuccess) {
    count(pool, 1, bytes);
    update_threshold(pool, slack);
  }
  if (code != cudaErrorMemoryAllocation)
    return check(error, code, CK_ERROR_RUNTIME, "allocating memory");
  ck_pool now;
  (void)trim(device);
  (void)query_memory(pool, &now);
  (void)cudaGetLastError();
  (void)ck_fail(
      error, CK_ERROR_MEMORY,
      "GPU %d has too little memory for another %.1f MB: %.1f MB of %.1f MB are free. Use fewer "
      "rows, a narrower type, or backend = \"cpu\".",
      device.index + 1, bytes / 1e6, now.free / 1e6, now.total / 1e6);
  return refuse(device, bytes, error);
}

void free_block(const DeviceGuard &guard, void *memory, int64_t bytes) {
  Pool &pool = guard.device->pool;
  free_to_driver(pool, *guard.stream_slot, memory);
  count(pool, -1, bytes);
  update_threshold(pool, slack);
}

} // namespace

cudaError_t start_pool(Device &device) {
  Pool &pool = device.pool;
  pool.counts.reserve = device.description.memory / reserve_share;
  pool.counts.limit = INT64_MAX;
  pool.free_lists = static_cast<FreeList *>(std::calloc(n_free_lists, sizeof(FreeList)));
  if (pool.free_lists == nullptr)
    return cudaErrorMemoryAllocation;
  int has_pools = 0;
  cudaError_t code =
      cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device.index);
  if (code != cudaSuccess || has_pools == 0)
    return code;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device.index;
  code = cudaMemPoolCreate(&pool.handle, &properties);
  update_threshold(pool, 0);
  return code;
}

// CUDA destroys the pool once its blocks have been freed.
void stop_pool(Device &device) {
  clear_free_lists(device);
  std::free(device.pool.free_lists);
  if (device.pool.handle != nullptr)
    (void)cudaMemPoolDestroy(device.pool.handle);
  device.pool = Pool{};
}

ck_status allocate(const DeviceGuard &guard, int64_t bytes, void **memory, ck_error *error) {
  const Lock lock(guard.device->mutex);
  return allocate_block(guard, bytes, memory, error);
}

void deallocate(const DeviceGuard &guard, void *memory, int64_t bytes) {
  const Lock lock(guard.device->mutex);
  free_block(guard, memory, bytes);
}

ck_status spare_bytes(Device &device, int64_t *bytes, ck_error *error) {
  const Lock lock(device.mutex);
  Pool &pool = device.pool;
  ck_pool now;
  if (!query_is_recent(pool))
    CK_TRY(check(error, query_memory(pool, &now), CK_ERROR_RUNTIME, "measuring memory"));
  const int64_t margin = ck_max(min_margin, device.description.memory / margin_share);
  *bytes = ck_max(pool.attainable - margin - pool.counts.used, 0);
  return CK_OK;
}

ck_status available_bytes(Device &device, int64_t *bytes, ck_error *error) {
  CK_TRY(spare_bytes(device, bytes, error));
  const Lock lock(device.mutex);
  *bytes = ck_clamp(device.pool.counts.limit - device.pool.counts.used, 0, *bytes);
  return CK_OK;
}

bool try_cache_array_block(Device &device, void *memory, int64_t bytes) {
  const Lock lock(device.mutex);
  return push_free_block(device.pool, memory, bytes);
}

void free_array_block(const DeviceGuard &guard, void *memory, int64_t bytes) {
  const Lock lock(guard.device->mutex);
  add_free_list(*guard.device, bytes);
  free_block(guard, memory, bytes);
}

void forget_array_block(Device &device, int64_t bytes) {
  const Lock lock(device.mutex);
  count(device.pool, -1, bytes);
}

ck_status pool_counts(Device &device, ck_pool *counts, ck_error *error) {
  const Lock lock(device.mutex);
  return check(error, query_memory(device.pool, counts), CK_ERROR_RUNTIME, "measuring memory");
}

// A reserve that was raised is filled by allocating a block and freeing it at once, after which the
// pool keeps its memory.
ck_status set_pool_limits(const DeviceGuard &guard, int64_t reserve, int64_t limit,
                          ck_error *error) {
  const Lock lock(guard.device->mutex);
  ck_pool &counts = guard.device->pool.counts;
  const int64_t filled = ck_min(reserve, limit - counts.used);
  const ck_pool before = counts;
  clear_free_lists(*guard.device);
  counts.reserve = reserve;
  counts.limit = limit;
  ck_status status = CK_OK;
  if (reserve > before.reserve && filled > 0) {
    void *memory = nullptr;
    status = allocate_block(guard, filled, &memory, error);
    if (status == CK_OK)
      free_block(guard, memory, filled);
    else
      counts = before;
  }
  update_threshold(guard.device->pool, 0);
  return status;
}

ck_status trim_pool(Device &device, ck_error *error) {
  const Lock lock(device.mutex);
  return check(error, trim(device), CK_ERROR_RUNTIME, "trimming the pool");
}

} // namespace ck

int64_t ck_gpu_live_blocks(void) {
  return ck::live_blocks;
}
