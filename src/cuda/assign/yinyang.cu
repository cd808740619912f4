// Ages the bounds, and queues the rows that they leave in doubt.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/assign.cuh"
#include "cuda/common/counting_sort.cuh"
#include "cuda/filter/layout.cuh"

namespace ck {
namespace {

// A warp owns a centre.
__global__ void drift_kernel(ck_matrix centres, double scale, ck_yinyang_bounds bounds) {
  follow();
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
  square = sum_lanes(square);
  moved = __any_sync(all_lanes, moved);
  if (lane_index() == 0)
    bounds.drifts[c] = moved ? ck_framed_distance(square, scale) : 0;
}

// A warp owns a group.
__global__ void travel_kernel(int32_t k, ck_yinyang_bounds bounds) {
  follow();
  const int32_t group = threadIdx.x / warp_size;
  const int32_t end = min(k, (group + 1) * bounds.group_size);
  float most = 0;
  for (int32_t p = group * bounds.group_size + lane_index(); p < end; p += warp_size)
    most = fmaxf(most, bounds.drifts[bounds.order[p]]);
  most = max_lanes(most);
  if (lane_index() == 0) {
    bounds.group_drifts[group] = most;
    bounds.total_drifts[group] = ck_add_drift(bounds.total_drifts[group], most);
  }
}

// The next two kernels sort the rows in doubt. Rows of one centre need much the same groups, so a
// block of the screen examines few more groups than each of its rows needs.
__global__ void count_kernel(Search search, ck_yinyang_bounds bounds, Queue queue, Bin *bins) {
  follow();
  for (int64_t i = thread_index(); i < search.span.count; i += thread_count()) {
    const int32_t label = search.nearest[search.span.first + i];
    Queue::Entry entry = {0, ck_groups_to_examine(&bounds, search.span.first + i, label)};
    if (entry.groups != 0)
      entry.number = atomicAdd(&bins[bounds.positions[label]].count, 1);
    queue.ranked[i] = entry;
  }
}

__global__ void queue_kernel(Search search, ck_yinyang_bounds bounds, Queue queue,
                             const Bin *bins) {
  follow();
  for (int64_t i = thread_index(); i < search.span.count; i += thread_count()) {
    const auto slot = static_cast<int32_t>(search.span.first + i);
    const Queue::Entry entry = queue.ranked[i];
    if (entry.groups != 0)
      queue.sorted[bins[bounds.positions[search.nearest[slot]]].start + entry.number] = {
          slot, entry.groups};
  }
}

} // namespace

// With under four tiles, or under about 0.15 ms of products, a pass goes on memory and launches.
// A tenth of the rows' bytes keeps the back end's whole memory under one and a half times them.
ck_yinyang_config yinyang_config(const ck_backend *backend, const ck_prepared_rows *prepared,
                                 int32_t k) {
  (void)backend;
  const PreparedRows &rows = rows_of(prepared);
  const int32_t tile = rows.tile_centres;
  const double work = 1.0 * rows.matrix.rows * k * ck_max(rows.matrix.columns, 64);
  ck_yinyang_config offer = {};
  offer.tile_centres = offer.min_group_size = tile;
  offer.bytes_per_row = ck_max(36, rows.matrix.columns * 8 / 10);
  offer.block_factor = 2;
  offer.worthwhile = k >= 4 * tile && work > 0x1p35;
  return offer;
}

ck_status yinyang_drift(ck_backend *backend, const ck_prepared_centres *prepared,
                        ck_yinyang_bounds bounds) {
  const Gpu &gpu = gpu_of(backend);
  const PreparedCentres &centres = centres_of(prepared);
  const int32_t k = centres.operands.k;
  CK_TRY(chain(gpu, drift_kernel, Grid{ck_ceil_div(k, 4), 4 * warp_size}, centres.matrix,
               centres.frame.scale, bounds));
  return chain(gpu, travel_kernel, Grid{1, bounds.groups * warp_size}, k, bounds);
}

ck_status fill_queue(Gpu &gpu, const Search &search, const ck_yinyang_bounds &bounds) {
  Queue &queue = gpu.queue;
  if (queue.ranked == nullptr) {
    ck_scope *memory = &gpu.list_memory;
    queue.ranked = CK_ALLOC(memory, Queue::Entry, 2 * gpu.span_rows);
    CK_TRY(ck_scope_check(memory));
    queue.sorted = queue.ranked + gpu.span_rows;
  }
  CK_TRY(open_bins(gpu, search.k));
  const Grid rows = grid_for(gpu, search.span.count);
  CK_TRY(chain(gpu, count_kernel, rows, search, bounds, queue, gpu.bins));
  CK_TRY(find_starts(gpu, search.k, &search.lists.counts->queued));
  return chain(gpu, queue_kernel, rows, search, bounds, queue, gpu.bins);
}

} // namespace ck
