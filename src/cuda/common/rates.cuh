// How fast the GPU is, and how work is cut so that no launch takes long. A GPU that drives a
// display ends a kernel after about 2 s, and an interrupt is noticed only between launches.
//
// Time is counted in cycles of a multiprocessor's clock, and work in terms: a term is one column of
// one pair of a row and a centre.
#ifndef CK_CUDA_COMMON_RATES_CUH
#define CK_CUDA_COMMON_RATES_CUH

#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/gpu.h"

namespace ck {

// The cycles that a launch may take at worst: 0.18 s at 1.5 GHz. A GPU that has fast double
// precision and no watchdog gets three times that, so that a pass need not wait within a span.
inline int64_t default_launch_cycles(const ck_gpu_device &device, int32_t double_slowdown) {
  return (device.has_watchdog || double_slowdown > 2 ? 1 : 3) * (int64_t{1} << 28);
}

// The terms of reference distances that a multiprocessor computes in a cycle. A term takes three
// operations. Turing and the A100 have 64 lanes for single precision, and later GPUs have 128.
inline double double_rate(const Gpu &gpu) {
  const ck_gpu_device &device = gpu.description();
  return (10 * device.major + device.minor <= 80 ? 64.0 : 128.0) / gpu.double_slowdown / 3;
}

// A low estimate of the same for the filter. The GTX 16 series has no tensor cores, and runs their
// instructions slowly. CUDA does not tell it apart from other Turing GPUs.
inline double filter_rate(const Gpu &gpu) {
  return gpu.description().major == 7 ? 8 : 128;
}

// The cycles of all multiprocessors together in one launch.
inline double launch_budget(const Gpu &gpu) {
  return static_cast<double>(gpu.launch_cycles) * gpu.multiprocessors();
}

// The most terms of reference distances for one launch. That is 2^41 on an H100, and a thousandth
// of it on a GTX 1650.
inline double double_budget(const Gpu &gpu) {
  return launch_budget(gpu) * double_rate(gpu);
}

// How many terms of the dense kernel cost as much as one term of a listed pair. Pairs read their
// cells from memory, whereas a tile reuses them. That matters less where the arithmetic is slow.
inline int32_t pair_cost(const Gpu &gpu) {
  return static_cast<int32_t>(ck_clamp(32 / gpu.double_slowdown, 2, 16));
}

inline ck_status wait_and_poll(Gpu &gpu) {
  CK_TRY(wait(gpu));
  return ck_poll_hooks(gpu.base.hooks, gpu.base.error);
}

// For work whose cost is known. Cuts `count` items, each of which takes a multiprocessor up to
// `cycles`, into spans of a multiple of `unit` items, and calls `start` to launch each.
template <class Start>
ck_status for_each_launch(Gpu &gpu, int64_t count, double cycles, int64_t unit, Start start) {
  const int64_t items = ck_max(1, static_cast<int64_t>(launch_budget(gpu) / cycles) / unit) * unit;
  return for_each_batch(ck_span{0, count, nullptr}, items, [&](ck_span span) {
    if (span.first > 0)
      CK_TRY(wait_and_poll(gpu));
    return start(span);
  });
}

// For work whose cost depends on the data. `start` launches a kernel that does a bounded part of
// what is left, saves its progress, and sets `*unfinished` on the device if there is more.
template <class Start> ck_status until_finished(Gpu &gpu, int32_t *unfinished, Start start) {
  while (true) {
    int32_t more = 0;
    CK_TRY(fill(&gpu.base, unfinished, 0, sizeof more));
    CK_TRY(start());
    CK_TRY(download(&gpu.base, &more, unfinished, sizeof more));
    CK_TRY(ck_poll_hooks(gpu.base.hooks, gpu.base.error));
    if (more == 0)
      return CK_OK;
  }
}

// Tells a thread when it has run for `cycles`. A thread that the driver moves to another
// multiprocessor meets another clock, and may then stop early.
class Deadline {
public:
  __device__ explicit Deadline(int64_t cycles) : cycles(cycles) {
    start = clock64();
  }
  __device__ bool has_passed() const {
    return static_cast<uint64_t>(clock64()) - start >= cycles;
  }

private:
  uint64_t start;
  const uint64_t cycles;
};

} // namespace ck

#endif
