// Measures how far the centres have moved, and queues the rows whose label the Yinyang bounds then
// cannot confirm.
#include "cuda/assign/yinyang.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/counting_sort.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {
namespace {

// A warp owns one centre, so that its lanes read adjacent columns.
__global__ void drift_kernel(ck_matrix centres, double scale, ck_yinyang_bounds bounds) {
  grid_dependency_sync();
  const int64_t c = thread_index() / warp_size;
  if (c >= centres.rows)
    return;
  double square = 0;
  bool moved = false;
  for (int64_t i = c * centres.columns + lane_index(); i < (c + 1) * centres.columns;
       i += warp_size) {
    const double gap = centres.values[i] - bounds.previous[i];
    bounds.previous[i] = centres.values[i];
    square += gap * gap;
    moved |= gap != 0;
  }
  square = warp_sum(square);
  moved = __any_sync(full_mask, moved);
  if (lane_index() == 0)
    bounds.drifts[c] = moved ? ck_framed_distance(square, scale) : 0;
}

// A warp owns one group of centres. There are at most 32 groups, so one block has them all.
__global__ void group_drift_kernel(int32_t k, ck_yinyang_bounds bounds) {
  grid_dependency_sync();
  const int32_t group = threadIdx.x / warp_size;
  const int32_t end = min(k, (group + 1) * bounds.group_size);
  float largest = 0;
  for (int32_t p = group * bounds.group_size + lane_index(); p < end; p += warp_size)
    largest = fmaxf(largest, bounds.drifts[bounds.order[p]]);
  largest = warp_max(largest);
  if (lane_index() == 0) {
    bounds.group_drifts[group] = largest;
    bounds.total_drifts[group] = ck_add_drift(bounds.total_drifts[group], largest);
  }
}

// The first pass of a counting sort of the rows to examine, by the position of their centre. A
// thread owns one row at a time. Rows of one centre need much the same groups, so after sorting, a
// block of the top2 kernel examines few more groups than each of its rows needs.
__global__ void count_kernel(AssignBatch batch, ck_yinyang_bounds bounds, Queue queue, Bin *bins) {
  grid_dependency_sync();
  for (int64_t i = thread_index(); i < batch.span.count; i += thread_count()) {
    const int32_t label = batch.nearest[batch.span.first + i];
    Queue::Entry entry = {0, ck_groups_to_examine(&bounds, batch.span.first + i, label)};
    if (entry.groups != 0)
      entry.number = atomicAdd(&bins[bounds.positions[label]].count, 1);
    queue.ranked[i] = entry;
  }
}

// The second pass, which stores each row at its bin's start plus its rank. A thread owns one row at
// a time.
__global__ void queue_kernel(AssignBatch batch, ck_yinyang_bounds bounds, Queue queue,
                             const Bin *bins) {
  grid_dependency_sync();
  for (int64_t i = thread_index(); i < batch.span.count; i += thread_count()) {
    const auto slot = static_cast<int32_t>(batch.span.first + i);
    const Queue::Entry entry = queue.ranked[i];
    if (entry.groups != 0)
      queue.sorted[bins[bounds.positions[batch.nearest[slot]]].start + entry.number] = {
          slot, entry.groups};
  }
}

} // namespace

// With under four tiles, or under about 0.15 ms of products, a pass spends its time on memory
// traffic and launches, which bounds do not save. The bounds may take a tenth of the rows' bytes,
// which keeps all of the back end's memory under one and a half times those bytes.
ck_yinyang_config yinyang_config(const ck_backend *backend, const ck_prepared_rows *prepared,
                                 int32_t k) {
  (void)backend;
  const PreparedRows &rows = rows_of(prepared);
  const int32_t tile = rows.tile_centres;
  const double work = 1.0 * rows.matrix.rows * k * ck_max(rows.matrix.columns, 64);
  ck_yinyang_config config = {};
  config.tile_centres = config.min_group_size = tile;
  config.bytes_per_row = ck_max(36, rows.matrix.columns * 8 / 10);
  config.block_factor = 2;
  config.worthwhile = !rows.all_overflow && k >= 4 * tile && work > 0x1p35;
  return config;
}

ck_status yinyang_drift(ck_backend *backend, const ck_prepared_centres *prepared,
                        ck_yinyang_bounds bounds) {
  const Gpu &gpu = gpu_of(backend);
  const PreparedCentres &centres = centres_of(prepared);
  const int32_t k = centres.operands.k;
  CK_TRY(launch_dependent(gpu, drift_kernel, Grid{ck_ceil_div(k, 4), 4 * warp_size}, centres.matrix,
                          centres.frame.scale, bounds));
  return launch_dependent(gpu, group_drift_kernel, Grid{1, bounds.groups * warp_size}, k, bounds);
}

ck_status fill_queue(Gpu &gpu, const AssignBatch &batch, const ck_yinyang_bounds &bounds) {
  Queue &queue = gpu.queue;
  if (queue.ranked == nullptr) {
    ck_scope *memory = &gpu.list_memory;
    queue.ranked = CK_ALLOC(memory, Queue::Entry, 2 * gpu.list_rows);
    CK_TRY(ck_scope_check(memory));
    queue.sorted = queue.ranked + gpu.list_rows;
  }
  CK_TRY(reserve_bins(gpu, batch.k));
  const Grid rows = grid_for(gpu, batch.span.count);
  CK_TRY(launch_dependent(gpu, count_kernel, rows, batch, bounds, queue, gpu.bins));
  CK_TRY(scan_bins(gpu, batch.k, &batch.lists.counts->queued));
  return launch_dependent(gpu, queue_kernel, rows, batch, bounds, queue, gpu.bins);
}

} // namespace ck
