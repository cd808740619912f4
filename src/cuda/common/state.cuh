// The state of one open CUDA back end, which every operation is given.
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
  ck_arena self; // holds this struct
  DeviceGuard guard;
  bool wgmma;             // whether the filter uses Hopper's wgmma, or else mma.sync
  bool force_wide_rows;   // for tests: see `kernels` in backend.cu
  int64_t shared_bytes;   // the most shared memory that a block may use
  double queued_work;     // since the last wait, in the units of work_budget()
  bool has_prepared_rows; // or has tried to

  // The rest is scratch memory (scratch.cuh), which is allocated on first use. The lists and the
  // queue are for assignments (assign/lists.cu), and suit batches of `list_rows` rows.
  ck_scope list_memory;
  int64_t list_rows;
  Lists lists;
  Queue queue;

  // For counting sorts (counting_sort.cuh).
  ck_scope bin_memory;
  Bin *bins;
  int32_t bin_count;

  // Copies of small cluster sums (update/sums.cu), which are zero between operations.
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

// How many terms of reference distances (one column of one pair) the device computes in about half
// a second. That is 2^41 on an H100, and a hundredth of it on a small GPU with few double-precision
// units. Work is cut to this size so that an interrupt is noticed in time.
inline double work_budget(const Gpu &gpu) {
  return 0x1p35 * gpu.multiprocessors() / gpu.guard.device->description.double_slowdown;
}

} // namespace ck

#endif
