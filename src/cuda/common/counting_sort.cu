// Allocates the bins of a counting sort, and computes the prefix sums of their counts.
#include "cuda/common/counting_sort.cuh"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"

#include <cub/block/block_scan.cuh>

namespace ck {
namespace {

constexpr int scan_threads = 1024;

// One block scans all bins, a bin for each thread at a time, so that the scan is a single launch.
__global__ void __launch_bounds__(scan_threads)
    scan_bins_kernel(Bin *bins, int32_t keys, int32_t *total) {
  using Scan = cub::BlockScan<int32_t, scan_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  grid_dependency_sync();
  int32_t before = 0;
  for (int32_t first = 0; first < keys; first += scan_threads) {
    const int32_t key = first + threadIdx.x;
    int32_t start = 0;
    int32_t sum = 0;
    Scan(storage).ExclusiveSum(key < keys ? bins[key].count : 0, start, sum);
    if (key < keys) {
      bins[key].count = 0;
      bins[key].start = before + start;
    }
    before += sum;
    __syncthreads();
  }
  if (threadIdx.x == 0)
    *total = before;
}

} // namespace

ck_status reserve_bins(Gpu &gpu, int32_t keys) {
  if (keys < gpu.bin_count)
    return CK_OK;
  ck_scope *memory = &gpu.bin_memory;
  (void)ck_scope_close(memory, CK_OK);
  gpu.bin_count = 0;
  gpu.bins = CK_ALLOC(memory, Bin, keys + 1);
  CK_TRY(ck_scope_check(memory));
  gpu.bin_count = keys + 1;
  return fill(&gpu.base, gpu.bins, 0, CK_BYTES(gpu.bins, gpu.bin_count));
}

ck_status scan_bins(const Gpu &gpu, int32_t keys, int32_t *total) {
  return launch_dependent(gpu, scan_bins_kernel, Grid{1, scan_threads}, gpu.bins, keys, total);
}

} // namespace ck
