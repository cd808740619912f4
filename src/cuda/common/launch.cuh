// Launches kernels on a back end's stream, and gives a thread its place in the grid.
#ifndef CK_CUDA_COMMON_LAUNCH_CUH
#define CK_CUDA_COMMON_LAUNCH_CUH

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "cuda/common/state.cuh"
#include "cuda/runtime/error.cuh"

#include <cuda_runtime.h>

namespace ck {

// Cuts a span into batches of at most `rows` rows, and calls `use` on each.
template <class Use> ck_status for_each_batch(ck_span span, int64_t rows, Use use) {
  for (int64_t done = 0; done < span.count; done += rows)
    CK_TRY(use(ck_span{span.first + done, ck_min(rows, span.count - done), span.list}));
  return CK_OK;
}

struct Grid {
  int64_t blocks;
  int threads;
  size_t shared_bytes = 0;
};

// For a kernel with a grid-stride loop: a thread for each item, up to a few waves of blocks.
inline Grid grid_for(const Gpu &gpu, int64_t items, int threads = 256) {
  return Grid{ck_clamp(ck_ceil_div(items, threads), 1, 32 * gpu.multiprocessors()), threads};
}

template <class... Parameters, class... Arguments>
ck_status launch(const Gpu &gpu, void (*kernel)(Parameters...), Grid grid, Arguments... arguments) {
  kernel<<<static_cast<unsigned>(grid.blocks), grid.threads, grid.shared_bytes, gpu.stream()>>>(
      arguments...);
  return check(gpu.base.error, cudaGetLastError(), CK_ERROR_RUNTIME, "starting a kernel");
}

// For a kernel whose blocks wait for each other. They must all fit on the GPU at once.
template <class Argument>
ck_status launch_cooperative(const Gpu &gpu, void (*kernel)(Argument), Grid grid,
                             Argument argument) {
  void *arguments[] = {&argument};
  return check(gpu.base.error,
               cudaLaunchCooperativeKernel(kernel, dim3(static_cast<unsigned>(grid.blocks)),
                                           dim3(grid.threads), arguments, grid.shared_bytes,
                                           gpu.stream()),
               CK_ERROR_RUNTIME, "starting a kernel");
}

// A kernel needs this call before it can use more than 48 KB of shared memory in all.
template <class Kernel>
ck_status allow_shared(const Gpu &gpu, Kernel kernel, size_t dynamic_bytes) {
  return check(gpu.base.error,
               cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(dynamic_bytes)),
               CK_ERROR_UNSUPPORTED, "asking for shared memory");
}

// Launches with programmatic dependent launch, so that the kernel is set up while the one before it
// still runs. That matters because a pass consists of many short kernels. The kernel must call
// grid_dependency_sync() before it touches global memory. Only Hopper with the wgmma kernels does
// this; elsewhere it is an ordinary launch.
template <class... Parameters, class... Arguments>
ck_status launch_dependent(const Gpu &gpu, void (*kernel)(Parameters...), Grid grid,
                           Arguments... arguments) {
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {dim3(static_cast<unsigned>(grid.blocks)),
                                     dim3(grid.threads),
                                     grid.shared_bytes,
                                     gpu.stream(),
                                     &early,
                                     gpu.wgmma ? 1U : 0U};
  return check(gpu.base.error, cudaLaunchKernelEx(&config, kernel, arguments...), CK_ERROR_RUNTIME,
               "starting a kernel");
}

// Waits until the earlier kernels of the stream have ended and their writes are visible, and then
// lets the next kernel be set up.
__device__ inline void grid_dependency_sync() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline int64_t thread_index() {
  return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int64_t thread_count() {
  return static_cast<int64_t>(gridDim.x) * blockDim.x;
}

} // namespace ck

#endif
