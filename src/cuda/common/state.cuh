// The state of one open CUDA back end, which every operation is given.
#ifndef CK_CUDA_COMMON_STATE_CUH
#define CK_CUDA_COMMON_STATE_CUH

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "cuda/common/scratch.cuh"
#include "cuda/gpu.h"
#include "cuda/runtime/runtime.cuh"

namespace ck {

// The shared memory of one multiprocessor.
struct SharedMemory {
  int32_t bytes;
  int32_t reserved; // what the driver adds to each block

  // How many blocks fit, but no more than `most`.
  int blocks(size_t block_bytes, int most) const {
    return static_cast<int>(ck_min(most, bytes / ck_round_up(block_bytes + reserved, 256)));
  }
};

struct Gpu {
  ck_backend base;
  ck_arena self; // holds this struct
  DeviceGuard guard;
  double queued_work;     // the filter's terms (rates.cuh) since the last wait
  bool has_prepared_rows; // or has tried to

  // These follow from the device, unless a test setting overrides them (backend.cu).
  bool wgmma; // whether the filter uses Hopper's wgmma, or else mma.sync
  bool force_wide_rows;
  bool force_int8;
  SharedMemory shared_memory;
  int32_t double_slowdown; // how many times slower double precision is than single
  int64_t launch_cycles;   // the longest that a launch may take (rates.cuh)
  float allowance_share;   // of the usual allowance for the tensor cores' rounding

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
  const ck_gpu_device &description() const {
    return guard.device->description;
  }
  int multiprocessors() const {
    return description().multiprocessors;
  }
};

inline Gpu &gpu_of(ck_backend *backend) {
  return *reinterpret_cast<Gpu *>(backend);
}

inline const Gpu &gpu_of(const ck_backend *backend) {
  return *reinterpret_cast<const Gpu *>(backend);
}

} // namespace ck

#endif
