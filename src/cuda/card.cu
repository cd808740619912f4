// Starts and stops a card's stream, staging ring and memory pool.
#include "runtime.cuh"

#include <dlfcn.h>

namespace ck {
namespace {

constexpr int most_cards = 32; // the width of the `device` mask

Card cards[most_cards];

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
  stop_blas(card);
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
  static const auto current =
      reinterpret_cast<int (*)(void **)>(driver_function("cuCtxGetCurrent"));
  if (current != nullptr)
    (void)current(&visit->previous);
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

// The runtime can restore the caller's card only by creating a context there. A caller without a
// context is on the first card anyway, and leaving that one current spares the next call a switch.
void leave(const Visit &visit) {
  static const auto restore = reinterpret_cast<int (*)(void *)>(driver_function("cuCtxSetCurrent"));
  if (restore != nullptr && (visit.previous != nullptr || visit.card != cards))
    (void)restore(visit.previous);
}

// The runtime has loaded the driver by now.
void *driver_function(const char *name) {
  static void *const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver == nullptr ? nullptr : dlsym(driver, name);
}

} // namespace ck

bool ck_gpu_started(void) {
  for (const ck::Card &card : ck::cards)
    if (card.stream != nullptr)
      return true;
  return false;
}

int64_t ck_gpu_reserve(int32_t card) {
  return ck::cards[card].counts.reserve;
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
