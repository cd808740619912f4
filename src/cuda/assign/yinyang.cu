// Measures how far the centres have moved, and queues the rows whose label the Yinyang bounds then
// cannot confirm.
#include "cuda/assign/yinyang.cuh"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/lists.cuh"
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

// A block is one warp, and owns one group of centres.
__global__ void group_drift_kernel(int32_t k, ck_yinyang_bounds bounds) {
  grid_dependency_sync();
  const auto group = static_cast<int32_t>(blockIdx.x);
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

// Rows are sorted by the position of their centre. Rows of one centre need much the same groups, so
// a block of the top2 kernel then examines few more groups than each of its rows needs. But it also
// reads and writes a few scattered words for each row. So each chunk of 2^shift rows is sorted on
// its own, and its words stay in the L2 cache until all of their neighbours have been used.
struct SortKeys {
  const int32_t *positions;
  int32_t k;
  int shift;

  __device__ int32_t of(int64_t item, int32_t label) const {
    return static_cast<int32_t>(item >> shift) * k + positions[label];
  }
};

constexpr int min_chunk_shift = 18;

// The first pass of a counting sort of the rows to examine. A thread owns one row at a time.
__global__ void count_kernel(AssignBatch batch, ck_yinyang_bounds bounds, SortKeys keys,
                             Queue queue, Bin *bins) {
  grid_dependency_sync();
  for (int64_t i = thread_index(); i < batch.span.count; i += thread_count()) {
    const int32_t label = batch.nearest[batch.span.first + i];
    const uint64_t groups = ck_groups_to_examine(&bounds, batch.span.first + i, label);
    queue.groups[i] = groups;
    queue.ranks[i] = groups == 0 ? -1 : atomicAdd(&bins[keys.of(i, label)].count, 1);
  }
}

// The second pass, which stores each row at its bin's start plus its rank. A thread owns one row at
// a time.
__global__ void queue_kernel(AssignBatch batch, SortKeys keys, Queue queue, const Bin *bins) {
  grid_dependency_sync();
  for (int64_t i = thread_index(); i < batch.span.count; i += thread_count()) {
    const auto slot = static_cast<int32_t>(batch.span.first + i);
    const int32_t rank = queue.ranks[i];
    if (rank >= 0)
      queue.slots[bins[keys.of(i, batch.nearest[slot])].start + rank] = slot;
  }
}

} // namespace

// With under four tiles, or under about 0.15 ms of products, a pass spends its time on memory
// traffic and launches, which bounds do not save. A trial costs little beside a longer pass, so it
// need not wait for the rows to settle. The bounds may take a tenth of the rows' bytes, out of what
// the memory plan leaves over.
ck_yinyang_config yinyang_config(const ck_backend *backend, const ck_prepared_rows *prepared,
                                 int32_t k) {
  (void)backend;
  const PreparedRows &rows = rows_of(prepared);
  const int32_t tile = rows.tile_centres;
  const double work = 1.0 * rows.matrix.rows * k * ck_max(rows.matrix.columns, 64);
  ck_yinyang_config config = {};
  config.tile_centres = config.min_group_size = tile;
  config.bytes_per_row =
      ck_max(36, ck_min(rows.matrix.columns * 8 / 10, rows.spare_bytes / rows.matrix.rows));
  config.max_groups = CK_MAX_GROUPS;
  config.block_factor = 2;
  config.min_passes = 1;
  config.max_moved = 1;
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
  return launch_dependent(gpu, group_drift_kernel, Grid{bounds.groups, warp_size}, k, bounds);
}

ck_status fill_queue(Gpu &gpu, const AssignBatch &batch, const ck_yinyang_bounds &bounds) {
  CK_TRY(reserve_queue(gpu));
  SortKeys keys = {bounds.positions, batch.k, min_chunk_shift};
  while (int64_t{1} << keys.shift < int64_t{min_rows_per_key} * batch.k)
    keys.shift++;
  const auto count =
      static_cast<int32_t>(ck_ceil_div(batch.span.count, int64_t{1} << keys.shift) * batch.k);
  CK_TRY(reserve_bins(gpu, count));
  const Grid rows = grid_for(gpu, batch.span.count);
  CK_TRY(launch_dependent(gpu, count_kernel, rows, batch, bounds, keys, gpu.queue, gpu.bins));
  CK_TRY(scan_bins(gpu, count, &batch.lists.counts->queued));
  return launch_dependent(gpu, queue_kernel, rows, batch, keys, gpu.queue, gpu.bins);
}

} // namespace ck
