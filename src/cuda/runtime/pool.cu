// A card's memory: the pool with its reserve, limit and counts, and memory that others allocated.
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "cuda/gpu.h"
#include "cuda/runtime/runtime.cuh"

#include <atomic>
#include <cstdlib>

namespace ck {
namespace {

// Unless told otherwise, the pool keeps up to this share of a card's memory for later use. R's
// collector runs each time that much has been written, and must take less time than the writing.
constexpr int kept_share = 8;

// The pool's threshold follows the bytes in use only to within this many.
constexpr int64_t slack = 1 << 24;

// Room leaves this much for the pool's rounding, and for kernels that are yet to be loaded.
constexpr int64_t least_margin = 1 << 28;
constexpr int margin_share = 64;

// The driver is slow to count free memory, so its answer stands for this many seconds.
constexpr double measure_lasts = 1;

// A shelf holds at most this many bytes, and its share of the reserve. CUDA rounds up a block.
constexpr int n_shelves = 16;
constexpr int64_t shelf_bytes = 1 << 23;
constexpr int64_t most_shelved = 1 << 18;
constexpr int64_t least_block = 512;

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

void count(Pool &pool, int blocks, int64_t bytes) {
  live_blocks += blocks;
  pool.counts.allocations += blocks;
  pool.counts.used += blocks * bytes;
}

void give_back(const Pool &pool, const Lane &lane, void *memory) {
  if ((pool.handle == nullptr ? cudaFree(memory) : cudaFreeAsync(memory, lane.stream)) !=
      cudaSuccess)
    (void)cudaGetLastError();
}

Shelf *find_shelf(const Pool &pool, int64_t bytes) {
  for (int i = 0; bytes <= most_shelved && i < n_shelves; i++)
    if (pool.shelves[i].bytes == bytes)
      return &pool.shelves[i];
  return nullptr;
}

// Returns whether the block's size has a shelf with room.
bool shelve(Pool &pool, void *memory, int64_t bytes) {
  Shelf *shelf = find_shelf(pool, bytes);
  const int64_t room = ck_min(shelf_bytes, pool.counts.reserve / n_shelves);
  static_assert(shelf_bytes / least_block <= Shelf::capacity);
  if (shelf == nullptr || (shelf->count + 1) * ck_round_up(bytes, least_block) > room)
    return false;
  shelf->blocks[shelf->count++] = memory;
  count(pool, -1, bytes);
  return true;
}

void clear(const Card &card, Shelf &shelf) {
  while (shelf.count > 0)
    give_back(card.pool, card.lanes[0], shelf.blocks[--shelf.count]);
}

void clear_shelves(const Card &card) {
  for (int i = 0; card.pool.shelves != nullptr && i < n_shelves; i++)
    clear(card, card.pool.shelves[i]);
}

void make_shelf(Card &card, int64_t bytes) {
  Pool &pool = card.pool;
  if (bytes > most_shelved || find_shelf(pool, bytes) != nullptr)
    return;
  Shelf &shelf = pool.shelves[pool.next_cleared];
  pool.next_cleared = (pool.next_cleared + 1) % n_shelves;
  clear(card, shelf);
  shelf.bytes = bytes;
}

cudaError_t request(const Visit &visit, int64_t bytes, void **memory) {
  Shelf *shelf = visit.lane == visit.card->lanes ? find_shelf(visit.card->pool, bytes) : nullptr;
  if (shelf != nullptr && shelf->count > 0) {
    *memory = shelf->blocks[--shelf->count];
    return cudaSuccess;
  }
  const cudaMemPool_t pool = visit.card->pool.handle;
  return pool == nullptr ? cudaMalloc(memory, bytes)
                         : cudaMallocFromPoolAsync(memory, bytes, pool, visit.lane->stream);
}

// A block is free to all once the lane that freed it has got that far.
cudaError_t trim(const Card &card) {
  clear_shelves(card);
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
    count(pool, 1, bytes);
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
  give_back(pool, *visit.lane, memory);
  count(pool, -1, bytes);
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
  pool.shelves = static_cast<Shelf *>(std::calloc(n_shelves, sizeof(Shelf)));
  if (pool.shelves == nullptr)
    return cudaErrorMemoryAllocation;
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

// CUDA destroys the pool once its blocks have been freed.
void stop_pool(Card &card) {
  clear_shelves(card);
  std::free(card.pool.shelves);
  if (card.pool.handle != nullptr)
    (void)cudaMemPoolDestroy(card.pool.handle);
  card.pool = Pool{};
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

void ck_gpu_release(int32_t index, void *memory, int64_t bytes) {
  ck::Card &card = ck::card_at(index);
  {
    const ck::Lock lock(card.mutex);
    if (ck::shelve(card.pool, memory, bytes))
      return;
  }
  ck_error ignored;
  ck::Visit visit;
  const bool entered = ck::enter(index, 0, &visit, &ignored) == CK_OK;
  const ck::Lock lock(card.mutex);
  if (!entered)
    return ck::count(card.pool, -1, bytes);
  ck::make_shelf(card, bytes);
  ck::free_block(visit, memory, bytes);
  ck::leave(visit);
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
    ck::clear_shelves(*visit.card);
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
  CK_TRY(ck::check_not_lost(error));
  if (ck_gpu_discover().state == CK_GPU_READY &&
      cudaPointerGetAttributes(&attributes, address) != cudaSuccess)
    (void)cudaGetLastError();
  if (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged)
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
