// A card's memory: the pool with its reserve, limit and counts, and memory that others allocated.
#include "runtime.cuh"

namespace ck {
namespace {

// Unless told otherwise, the pool keeps up to this share of a card's memory for later use.
constexpr int kept_share = 16;

// The pool's threshold follows the bytes in use only to within this many.
constexpr int64_t slack = 1 << 24;

int64_t live_blocks;

// CUDA's threshold counts the memory in use, and the reserve does not.
void follow_use(Card &card, int64_t tolerance) {
  const int64_t wanted = card.counts.used + card.counts.reserve;
  if (card.pool == nullptr || llabs(wanted - card.threshold) < tolerance)
    return;
  card.threshold = wanted;
  (void)cudaMemPoolSetAttribute(card.pool, cudaMemPoolAttrReleaseThreshold, &card.threshold);
}

cudaError_t request(const Card &card, int64_t bytes, void **memory) {
  return card.pool == nullptr ? cudaMalloc(memory, bytes)
                              : cudaMallocFromPoolAsync(memory, bytes, card.pool, card.stream);
}

cudaError_t trim(const Card &card) {
  const cudaError_t code = cudaStreamSynchronize(card.stream);
  return code != cudaSuccess || card.pool == nullptr ? code : cudaMemPoolTrimTo(card.pool, 0);
}

cudaError_t measure(const Card &card, ck_pool *pool) {
  *pool = card.counts;
  size_t free = 0;
  size_t total = 0;
  int64_t held = 0;
  cudaError_t code = cudaMemGetInfo(&free, &total);
  if (code == cudaSuccess && card.pool != nullptr)
    code = cudaMemPoolGetAttribute(card.pool, cudaMemPoolAttrReservedMemCurrent, &held);
  pool->free = static_cast<int64_t>(free);
  pool->total = static_cast<int64_t>(total);
  pool->cached = ck_max(held - pool->used, 0);
  return code;
}

template <class Action> ck_status on_card(int32_t index, ck_error *error, Action action) {
  Visit visit;
  CK_TRY(enter(index, &visit, error));
  const ck_status status = action(*visit.card);
  leave(visit);
  return status;
}

} // namespace

cudaError_t start_pool(Card &card) {
  card.counts.reserve = card.description.memory / kept_share;
  card.counts.limit = INT64_MAX;
  int has_pools = 0;
  cudaError_t code =
      cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, card.index);
  if (code != cudaSuccess || has_pools == 0)
    return code;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = card.index;
  code = cudaMemPoolCreate(&card.pool, &properties);
  follow_use(card, 0);
  return code;
}

ck_status allocate(Card &card, int64_t bytes, void **memory, ck_error *error) {
  CK_TRY(ck_pool_admit(&card.counts, bytes, error));
  cudaError_t code = cudaErrorMemoryAllocation;
  if (bytes <= card.description.memory) {
    code = request(card, bytes, memory);
    if (code == cudaErrorMemoryAllocation && trim(card) == cudaSuccess) {
      (void)cudaGetLastError();
      code = request(card, bytes, memory);
    }
  }
  if (code == cudaSuccess) {
    live_blocks++;
    card.counts.allocations++;
    card.counts.used += bytes;
    follow_use(card, slack);
  }
  if (code != cudaErrorMemoryAllocation)
    return check(error, code, CK_ERROR_RUNTIME, "allocating memory");
  ck_pool now;
  (void)trim(card);
  (void)measure(card, &now);
  (void)cudaGetLastError();
  return ck_fail(error, CK_ERROR_MEMORY,
                 "GPU %d has no room for another %.1f MB: %.1f MB of %.1f MB are free. Use fewer "
                 "rows, a narrower type, or backend = \"cpu\".",
                 card.index + 1, bytes / 1e6, now.free / 1e6, now.total / 1e6);
}

void deallocate(Card &card, void *memory, int64_t bytes) {
  (void)(card.pool == nullptr ? cudaFree(memory) : cudaFreeAsync(memory, card.stream));
  live_blocks--;
  card.counts.allocations--;
  card.counts.used -= bytes;
  follow_use(card, slack);
}

} // namespace ck

int64_t ck_gpu_live_blocks(void) {
  return ck::live_blocks;
}

ck_status ck_gpu_pool(int32_t index, ck_pool *pool, ck_error *error) {
  return ck::on_card(index, error, [&](const ck::Card &card) {
    return ck::check(error, ck::measure(card, pool), CK_ERROR_RUNTIME, "measuring memory");
  });
}

// A block that is taken and freed at once stays in the pool.
ck_status ck_gpu_set_pool(int32_t index, int64_t reserve, int64_t limit, ck_error *error) {
  return ck::on_card(index, error, [&](ck::Card &card) {
    const int64_t filled = ck_min(reserve, limit - card.counts.used);
    const ck_pool before = card.counts;
    card.counts.reserve = reserve;
    card.counts.limit = limit;
    ck_status status = CK_OK;
    if (reserve > before.reserve && filled > 0) {
      void *memory = nullptr;
      status = ck::allocate(card, filled, &memory, error);
      if (status == CK_OK)
        ck::deallocate(card, memory, filled);
      else
        card.counts = before;
    }
    ck::follow_use(card, 0);
    return status;
  });
}

ck_status ck_gpu_trim(int32_t index, ck_error *error) {
  return ck::on_card(index, error, [&](const ck::Card &card) {
    return ck::check(error, ck::trim(card), CK_ERROR_RUNTIME, "trimming the pool");
  });
}

ck_status ck_gpu_synchronize(int32_t index, ck_error *error) {
  return ck::on_card(index, error, [&](const ck::Card &) {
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
  return ck::on_card(*index, error, [&](const ck::Card &) {
    size_t bytes = 0;
    if (!ck::call_driver("cuMemGetAddressRange_v2", &allocation->begin, &bytes, address))
      return ck_not_device_memory(error);
    allocation->end = allocation->begin + bytes;
    return CK_OK;
  });
}
