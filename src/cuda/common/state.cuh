// The CUDA back end's state, and its operations as backend.h describes them.
#ifndef CK_CUDA_COMMON_STATE_CUH
#define CK_CUDA_COMMON_STATE_CUH

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "cuda/common/scratch.cuh"
#include "cuda/runtime/runtime.cuh"

namespace ck {

struct Gpu {
  ck_backend base;
  ck_arena self;
  DeviceGuard guard;
  bool wgmma;
  bool force_wide_rows;
  int64_t shared_bytes; // the most for a block
  double queued_work;
  bool has_prepared_rows; // or has tried to

  // Scratch memory for labelling, which grows to suit the largest rows that have been prepared.
  ck_scope list_memory;
  int64_t list_rows;
  Lists lists;
  Queue queue;

  ck_scope bin_memory;
  Bin *bins;
  int32_t bin_count;

  ck_scope sum_memory;
  int64_t *copies;

  cudaStream_t stream() const {
    return guard.stream_slot->stream;
  }
  int multiprocessors() const {
    return guard.device->description.multiprocessors;
  }
};

inline Gpu &gpu_of(ck_backend *backend) {
  return *reinterpret_cast<Gpu *>(backend);
}

inline const Gpu &gpu_of(const ck_backend *backend) {
  return *reinterpret_cast<const Gpu *>(backend);
}

// The terms of reference distances that the card takes in about half a second. That is 2^41 on an
// H100, and a hundredth of it on a small card with few double-precision units.
inline double work_budget(const Gpu &gpu) {
  return 0x1p35 * gpu.multiprocessors() / gpu.guard.device->double_slowdown;
}

} // namespace ck

#endif
