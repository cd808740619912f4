// A card's memory: the pool with its reserve, limit and counts, and memory that others allocated.
#include "runtime.cuh"

#include "../core/host.h"

#include <atomic>

namespace ck {
namespace {

// Unless told otherwise, the pool keeps up to this share of a card's memory for later use.
constexpr int kept_share = 16;

// The pool's threshold follows the bytes in use only to within this many.
constexpr int64_t slack = 1 << 24;

// Room leaves this much for the pool's rounding, and for kernels that are yet to be loaded.
constexpr int64_t least_margin = 1 << 28;
constexpr int margin_share = 64;

// The driver is slow to count free memory, so its answer stands for this many seconds.
constexpr double measure_lasts = 1;

std::atomic<int64_t> live_blocks;

// The functions in this namespace need the card's lock.

// CUDA's threshold counts the memory in use, and the reserve does not.
void follow_use(Pool &pool, int64_t tolerance) {
  const int64_t wanted = pool.counts.used + ck_min(pool.counts.reserve, INT64_MAX / 2);
  if (pool.handle == nullptr || llabs(wanted - pool.threshold) < tolerance)
    return;
  pool.threshold = wanted;
  (void)cudaMemPoolSetAttribute(pool.handle, cudaMemPoolAttrReleaseThreshold, &pool.threshold);
}

cudaError_t request(const Visit &visit, int64_t bytes, void **memory) {
  const cudaMemPool_t pool = visit.card->pool.handle;
  return pool == nullptr ? cudaMalloc(memory, bytes)
                         : cudaMallocFromPoolAsync(memory, bytes, pool, visit.lane->stream);
}

// A block is free to all once the lane that freed it has got that far.
cudaError_t trim(const Card &card) {
  cudaError_t code = cudaSuccess;
  for (const Lane &lane : card.lanes)
    if (code == cudaSuccess && lane.stream != nullptr)
      code = cudaStreamSynchronize(lane.stream);
  return code != cudaSuccess || card.pool.handle == nullptr
             ? code
             : cudaMemPoolTrimTo(card.pool.handle, 0);
}

cudaError_t measure(Pool &pool, ck_pool *now) {
  *now = pool.counts;
  size_t free = 0;
  size_t total = 0;
  int64_t held = 0;
  cudaError_t code = cudaMemGetInfo(&free, &total);
  if (code == cudaSuccess && pool.handle != nullptr)
    code = cudaMemPoolGetAttribute(pool.handle, cudaMemPoolAttrReservedMemCurrent, &held);
  now->free = static_cast<int64_t>(free);
  now->total = static_cast<int64_t>(total);
  now->cached = ck_max(held - now->used, 0);
  pool.attainable = now->free + now->cached + now->used;
  pool.measured_at = code == cudaSuccess ? ck_seconds() : 0;
  return code;
}

ck_status take_block(const Visit &visit, int64_t bytes, void **memory, ck_error *error) {
  Card &card = *visit.card;
  Pool &pool = card.pool;
  CK_TRY(ck_pool_admit(&pool.counts, bytes, error));
  cudaError_t code = cudaErrorMemoryAllocation;
  if (bytes <= card.description.memory) {
    code = request(visit, bytes, memory);
    if (code == cudaErrorMemoryAllocation && trim(card) == cudaSuccess) {
      (void)cudaGetLastError();
      code = request(visit, bytes, memory);
    }
  }
  if (code == cudaSuccess) {
    live_blocks++;
    pool.counts.allocations++;
    pool.counts.used += bytes;
    follow_use(pool, slack);
  }
  if (code != cudaErrorMemoryAllocation)
    return check(error, code, CK_ERROR_RUNTIME, "allocating memory");
  ck_pool now;
  (void)trim(card);
  (void)measure(pool, &now);
  (void)cudaGetLastError();
  return ck_fail(error, CK_ERROR_MEMORY,
                 "GPU %d has no room for another %.1f MB: %.1f MB of %.1f MB are free. Use fewer "
                 "rows, a narrower type, or backend = \"cpu\".",
                 card.index + 1, bytes / 1e6, now.free / 1e6, now.total / 1e6);
}

void free_block(const Visit &visit, void *memory, int64_t bytes) {
  Pool &pool = visit.card->pool;
  (void)(pool.handle == nullptr ? cudaFree(memory) : cudaFreeAsync(memory, visit.lane->stream));
  live_blocks--;
  pool.counts.allocations--;
  pool.counts.used -= bytes;
  follow_use(pool, slack);
}

template <class Action> ck_status on_card(int32_t index, ck_error *error, Action action) {
  Visit visit;
  CK_TRY(enter(index, 0, &visit, error));
  const ck_status status = action(visit);
  leave(visit);
  return status;
}

} // namespace

cudaError_t start_pool(Card &card) {
  Pool &pool = card.pool;
  pool.counts.reserve = card.description.memory / kept_share;
  pool.counts.limit = INT64_MAX;
  int has_pools = 0;
  cudaError_t code =
      cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, card.index);
  if (code != cudaSuccess || has_pools == 0)
    return code;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = card.index;
  code = cudaMemPoolCreate(&pool.handle, &properties);
  follow_use(pool, 0);
  return code;
}

ck_status allocate(const Visit &visit, int64_t bytes, void **memory, ck_error *error) {
  const Lock lock(visit.card->mutex);
  return take_block(visit, bytes, memory, error);
}

void deallocate(const Visit &visit, void *memory, int64_t bytes) {
  const Lock lock(visit.card->mutex);
  free_block(visit, memory, bytes);
}

ck_status find_room(Card &card, int64_t *bytes, ck_error *error) {
  const Lock lock(card.mutex);
  Pool &pool = card.pool;
  ck_pool now;
  if (pool.measured_at == 0 || ck_seconds() - pool.measured_at > measure_lasts)
    CK_TRY(check(error, measure(pool, &now), CK_ERROR_RUNTIME, "measuring memory"));
  const int64_t margin = ck_max(least_margin, card.description.memory / margin_share);
  *bytes = ck_max(ck_min(pool.attainable - margin, pool.counts.limit) - pool.counts.used, 0);
  return CK_OK;
}

} // namespace ck

int64_t ck_gpu_live_blocks(void) {
  return ck::live_blocks;
}

ck_status ck_gpu_pool(int32_t index, ck_pool *pool, ck_error *error) {
  return ck::on_card(index, error, [&](const ck::Visit &visit) {
    const ck::Lock lock(visit.card->mutex);
    return ck::check(error, ck::measure(visit.card->pool, pool), CK_ERROR_RUNTIME,
                     "measuring memory");
  });
}

// A block that is taken and freed at once stays in the pool.
ck_status ck_gpu_set_pool(int32_t index, int64_t reserve, int64_t limit, ck_error *error) {
  return ck::on_card(index, error, [&](const ck::Visit &visit) {
    const ck::Lock lock(visit.card->mutex);
    ck_pool &counts = visit.card->pool.counts;
    const int64_t filled = ck_min(reserve, limit - counts.used);
    const ck_pool before = counts;
    counts.reserve = reserve;
    counts.limit = limit;
    ck_status status = CK_OK;
    if (reserve > before.reserve && filled > 0) {
      void *memory = nullptr;
      status = ck::take_block(visit, filled, &memory, error);
      if (status == CK_OK)
        ck::free_block(visit, memory, filled);
      else
        counts = before;
    }
    ck::follow_use(visit.card->pool, 0);
    return status;
  });
}

ck_status ck_gpu_trim(int32_t index, ck_error *error) {
  return ck::on_card(index, error, [&](const ck::Visit &visit) {
    const ck::Lock lock(visit.card->mutex);
    return ck::check(error, ck::trim(*visit.card), CK_ERROR_RUNTIME, "trimming the pool");
  });
}

ck_status ck_gpu_synchronize(int32_t index, ck_error *error) {
  return ck::on_card(index, error, [&](const ck::Visit &) {
    return ck::check(error, cudaDeviceSynchronize(), CK_ERROR_RUNTIME, "running a kernel");
  });
}

ck_status ck_gpu_locate(const void *address, int32_t *index, ck_extent *allocation,
                        ck_error *error) {
  cudaPointerAttributes attributes = {};
  if (ck_gpu_look().state != CK_GPU_READY ||
      cudaPointerGetAttributes(&attributes, address) != cudaSuccess ||
      (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged))
    return ck_not_device_memory(error);
  *index = attributes.device;
  return ck::on_card(*index, error, [&](const ck::Visit &) {
    size_t bytes = 0;
    if (!ck::call_driver(ck::Driver::address_range, &allocation->begin, &bytes, address))
      return ck_not_device_memory(error);
    allocation->end = allocation->begin + bytes;
    return CK_OK;
  });
}
