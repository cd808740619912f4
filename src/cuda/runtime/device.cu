// Starts and stops a card's memory pool, and its lanes with their streams and staging rings.
#include "core/base/status.h"
#include "cuda/gpu.h"
#include "cuda/runtime/runtime.cuh"

#include <dlfcn.h>

namespace ck {
namespace {

Card cards[most_cards];

bool has_started(const Card &card) {
  return card.lanes[0].stream != nullptr;
}

void stop(Lane &lane) {
  stop_blas(lane);
  if (lane.stream != nullptr) {
    (void)cudaStreamSynchronize(lane.stream);
    (void)cudaStreamDestroy(lane.stream);
  }
  for (cudaEvent_t event : lane.slot_done)
    if (event != nullptr)
      (void)cudaEventDestroy(event);
  if (lane.ring != nullptr)
    (void)cudaFreeHost(lane.ring);
  lane = Lane{};
}

void stop_card(Card &card) {
  stop_pool(card);
  for (Lane &lane : card.lanes)
    stop(lane);
  card.context = nullptr;
  (void)cudaGetLastError();
}

cudaError_t start(Lane &lane) {
  cudaError_t code = cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking);
  for (int slot = 0; code == cudaSuccess && slot < ring_slots; slot++)
    code = cudaEventCreateWithFlags(&lane.slot_done[slot], cudaEventDisableTiming);
  if (code == cudaSuccess)
    code = cudaHostAlloc(&lane.ring, ring_slots * slot_cells * sizeof(double), cudaHostAllocMapped);
  if (code != cudaSuccess)
    stop(lane);
  return code;
}

cudaError_t start(Card &card) {
  cudaError_t code = cudaDeviceGetAttribute(
      &card.double_slowdown, cudaDevAttrSingleToDoublePrecisionPerfRatio, card.index);
  if (code == cudaSuccess)
    code = start_pool(card);
  if (code == cudaSuccess)
    code = start(card.lanes[0]);
  if (code == cudaSuccess)
    (void)call_driver(Driver::get_context, &card.context);
  else
    stop_card(card);
  return code;
}

// Arrays are written on the first lane, so another starts behind the work that is queued there.
// The event of a slot serves, since waiting longer for a slot does no harm.
cudaError_t follow_first_lane(const Card &card, const Lane &lane) {
  const cudaError_t code = cudaEventRecord(lane.slot_done[0], card.lanes[0].stream);
  return code != cudaSuccess ? code : cudaStreamWaitEvent(lane.stream, lane.slot_done[0], 0);
}

ck_status arrive(int32_t index, const Visit &visit, const ck_gpu_device &description,
                 ck_error *error) {
  Card &card = *visit.card;
  Lane &lane = *visit.lane;
  const Lock lock(card.mutex);
  const bool is_current = card.context != nullptr && card.context == visit.previous;
  cudaError_t code = is_current ? cudaSuccess : cudaSetDevice(index);
  if (code == cudaSuccess && !has_started(card)) {
    card.index = index;
    card.description = description;
    code = start(card);
  }
  if (code == cudaSuccess && lane.stream == nullptr)
    code = start(lane);
  if (code == cudaSuccess && &lane != card.lanes)
    code = follow_first_lane(card, lane);
  return check(error, code, CK_ERROR_RUNTIME, "starting the GPU");
}

void on_started_cards(void (*action)(Card &)) {
  for (Card &card : cards) {
    Visit visit;
    ck_error ignored;
    if (!has_started(card) || enter(card.index, 0, &visit, &ignored) != CK_OK)
      continue;
    action(card);
    leave(visit);
  }
}

// The runtime has loaded the driver by now.
void *look_up(const char *name) {
  static void *const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver == nullptr ? nullptr : dlsym(driver, name);
}

} // namespace

ck_status enter(int32_t index, int32_t lane, Visit *visit, ck_error *error) {
  ck_gpu_device description;
  CK_TRY(ck_gpu_describe(index, &description, error));
  if (lane < 0 || lane >= CK_GPU_STREAM_SLOTS)
    return ck_fail(error, CK_ERROR_ARGUMENT, "A GPU runs at most %d shards at once.",
                   CK_GPU_STREAM_SLOTS);
  *visit = Visit{&cards[index], &cards[index].lanes[lane], nullptr};
  (void)call_driver(Driver::get_context, &visit->previous);
  const ck_status status = arrive(index, *visit, description, error);
  if (status != CK_OK)
    leave(*visit);
  return status;
}

// The runtime can restore the caller's card only by creating a context there. A caller without a
// context is on the first card anyway, and leaving that one current spares the next call a switch.
void leave(const Visit &visit) {
  if (visit.previous == nullptr ? visit.card != cards : visit.previous != visit.card->context)
    (void)call_driver(Driver::set_context, visit.previous);
}

Card &card_at(int32_t index) {
  return cards[index];
}

void *driver_function(Driver name) {
  static void *const functions[] = {look_up("cuCtxGetCurrent"), look_up("cuCtxSetCurrent"),
                                    look_up("cuMemGetAddressRange_v2")};
  return functions[static_cast<int>(name)];
}

} // namespace ck

bool ck_gpu_started(void) {
  for (const ck::Card &card : ck::cards)
    if (ck::has_started(card))
      return true;
  return false;
}

int64_t ck_gpu_reserve(int32_t card) {
  return ck::cards[card].pool.counts.reserve;
}

void ck_gpu_probe(void) {
  ck::on_started_cards([](ck::Card &card) {
    ck_error ignored;
    (void)ck::check(&ignored, cudaStreamQuery(card.lanes[0].stream), CK_ERROR_RUNTIME, "waiting");
  });
}

void ck_gpu_stop(void) {
  ck::on_started_cards(ck::stop_card);
}
