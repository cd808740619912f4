// Divides the clusters' exact sums by their weights.
#include "cuda/update/means.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/runtime/error.cuh"
#include "cuda/runtime/runtime.cuh"

namespace ck {
namespace {

// A thread owns one cell of a centre at a time.
__device__ inline void set_means(const ck_cluster_sums &sums, double *centres) {
  for (int64_t i = thread_index(); i < int64_t{sums.k} * sums.columns; i += thread_count()) {
    const auto cluster = static_cast<int32_t>(i / sums.columns);
    const ck_double_double weight = ck_cluster_weight(&sums, cluster);
    if (weight.head != 0)
      centres[i] = ck_mean(&sums, cluster, static_cast<int32_t>(i % sums.columns), weight);
  }
}

__global__ void means_kernel(ck_cluster_sums sums, double *centres) {
  grid_dependency_sync();
  set_means(sums, centres);
}

// Each block looks through all weights for itself.
__global__ void guarded_means_kernel(ck_cluster_sums sums, int64_t min_moved, double *centres,
                                     Snapshot *snapshot) {
  grid_dependency_sync();
  const int64_t first = ck_weight_cell(&sums, 0);
  const int64_t *weights = sums.cells + first;
  for (int64_t i = thread_index(); i < sums.size - first; i += thread_count())
    snapshot->cells[i] = weights[i];
  bool stays = sums.cells[sums.size - 1] <= min_moved;
  for (auto c = static_cast<int32_t>(threadIdx.x); c < sums.k; c += blockDim.x)
    stays |= ck_is_empty(weights, sums.weight, c);
  const bool moves = __syncthreads_or(stays) == 0;
  if (thread_index() == 0)
    snapshot->has_moved = moves;
  if (moves)
    set_means(sums, centres);
}

Grid grid_of_cells(const Gpu &gpu, const ck_cluster_sums &sums) {
  return grid_for(gpu, int64_t{sums.k} * sums.columns);
}

} // namespace

ck_status means(ck_backend *backend, ck_cluster_sums sums, double *centres) {
  const Gpu &gpu = gpu_of(backend);
  return launch_dependent(gpu, means_kernel, grid_of_cells(gpu, sums), sums, centres);
}

ck_status guarded_means(ck_backend *backend, ck_cluster_sums sums, int64_t min_moved,
                        double *centres) {
  const Gpu &gpu = gpu_of(backend);
  StreamSlot &stream_slot = *gpu.guard.stream_slot;
  stream_slot.snapshot_reader = backend;
  CK_TRY(launch_dependent(gpu, guarded_means_kernel, grid_of_cells(gpu, sums), sums, min_moved,
                          centres, stream_slot.snapshot));
  return check(backend->error, cudaEventRecord(stream_slot.snapshot_taken, gpu.stream()),
               CK_ERROR_RUNTIME, "recording an event");
}

ck_status read_snapshot(ck_backend *backend, int64_t *host, int64_t cells, bool *host_moved) {
  Gpu &gpu = gpu_of(backend);
  StreamSlot &stream_slot = *gpu.guard.stream_slot;
  gpu.queued_work = 0; // what is left is one short pass
  CK_TRY(check(backend->error, cudaEventSynchronize(stream_slot.snapshot_taken), CK_ERROR_RUNTIME,
               "running a kernel"));
  memcpy(host, stream_slot.snapshot->cells, CK_BYTES(host, cells));
  *host_moved = stream_slot.snapshot->has_moved;
  stream_slot.snapshot_reader = nullptr;
  return CK_OK;
}

} // namespace ck
