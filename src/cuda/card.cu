// Starts and stops a card's stream, staging ring and memory pool.
#include "runtime.cuh"

#include <dlfcn.h>

namespace ck {
namespace {

constexpr int most_cards = 32; // the width of the `device` mask

// The pool keeps up to this share of a card's memory for the next call.
constexpr int kept_share = 16;

Card cards[most_cards];
int64_t live_blocks;

// The runtime can restore the caller's card only by creating a context there, so the driver,
// which the runtime has loaded by now, is asked directly.
template <class Argument> void call_driver(const char *name, Argument argument) {
  static void *const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void *const function = driver == nullptr ? nullptr : dlsym(driver, name);
  if (function != nullptr)
    (void)reinterpret_cast<int (*)(Argument)>(function)(argument);
}

cudaError_t start_pool(Card &card) {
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
  uint64_t kept = card.description.memory / kept_share;
  return code != cudaSuccess
             ? code
             : cudaMemPoolSetAttribute(card.pool, cudaMemPoolAttrReleaseThreshold, &kept);
}

cudaError_t start(Card &card) {
  cudaError_t code = cudaStreamCreateWithFlags(&card.stream, cudaStreamNonBlocking);
  if (code == cudaSuccess)
    code = cudaDeviceGetAttribute(&card.double_slowdown,
                                  cudaDevAttrSingleToDoublePrecisionPerfRatio, card.index);
  for (int slot = 0; code == cudaSuccess && slot < ring_slots; slot++)
    code = cudaEventCreateWithFlags(&card.slot_done[slot], cudaEventDisableTiming);
  if (code == cudaSuccess)
    code = cudaHostAlloc(&card.ring, ring_slots * slot_cells * sizeof(double), cudaHostAllocMapped);
  return code == cudaSuccess ? start_pool(card) : code;
}

void stop(Card &card) {
  if (card.stream != nullptr) {
    (void)cudaStreamSynchronize(card.stream);
    (void)cudaStreamDestroy(card.stream);
  }
  for (cudaEvent_t event : card.slot_done)
    if (event != nullptr)
      (void)cudaEventDestroy(event);
  if (card.ring != nullptr)
    (void)cudaFreeHost(card.ring);
  if (card.pool != nullptr)
    (void)cudaMemPoolDestroy(card.pool);
  card = Card{};
}

} // namespace

ck_status enter(int32_t index, Visit *visit, ck_error *error) {
  ck_gpu_card description;
  CK_TRY(ck_gpu_describe(index, &description, error));
  if (index >= most_cards)
    return ck_fail(error, CK_ERROR_NO_DEVICE, "Only the first %d GPUs can be used.", most_cards);
  *visit = Visit{&cards[index], nullptr};
  call_driver("cuCtxGetCurrent", &visit->previous);
  Card &card = cards[index];
  cudaError_t code = cudaSetDevice(index);
  if (code == cudaSuccess && card.stream == nullptr) {
    card.index = index;
    card.description = description;
    code = start(card);
    if (code != cudaSuccess)
      stop(card);
  }
  if (code != cudaSuccess)
    leave(*visit);
  return check(error, code, CK_ERROR_RUNTIME, "starting the GPU");
}

void leave(const Visit &visit) {
  call_driver("cuCtxSetCurrent", visit.previous);
}

ck_status allocate(const Card &card, int64_t bytes, void **memory, ck_error *error) {
  cudaError_t code = cudaErrorMemoryAllocation;
  if (bytes <= card.description.memory)
    code = card.pool == nullptr ? cudaMalloc(memory, bytes)
                                : cudaMallocFromPoolAsync(memory, bytes, card.pool, card.stream);
  live_blocks += code == cudaSuccess;
  if (code != cudaErrorMemoryAllocation)
    return check(error, code, CK_ERROR_RUNTIME, "allocating memory");
  size_t free = 0;
  size_t total = 0;
  (void)cudaMemGetInfo(&free, &total);
  (void)cudaGetLastError();
  return ck_fail(error, CK_ERROR_MEMORY,
                 "GPU %d has no room for another %.1f MB: %.1f MB of %.1f MB are free. Use fewer "
                 "rows, or backend = \"cpu\".",
                 card.index + 1, bytes / 1e6, free / 1e6, total / 1e6);
}

void deallocate(const Card &card, void *memory) {
  (void)(card.pool == nullptr ? cudaFree(memory) : cudaFreeAsync(memory, card.stream));
  live_blocks--;
}

} // namespace ck

bool ck_gpu_started(void) {
  for (const ck::Card &card : ck::cards)
    if (card.stream != nullptr)
      return true;
  return false;
}

int64_t ck_gpu_live_blocks(void) {
  return ck::live_blocks;
}

void ck_gpu_stop(void) {
  for (ck::Card &card : ck::cards) {
    ck::Visit visit;
    ck_error ignored;
    if (card.stream == nullptr || ck::enter(card.index, &visit, &ignored) != CK_OK)
      continue;
    ck::stop(card);
    ck::leave(visit);
  }
}
