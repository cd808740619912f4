// Ages the bounds, and queues the rows that they leave in doubt.
#include "layout.cuh"
#include "search.cuh"

#include <cub/block/block_scan.cuh>

namespace ck {
namespace {

constexpr int scan_threads = 1024;

// A warp owns a centre.
__global__ void drift_kernel(ck_matrix centres, double scale, ck_bounds bounds) {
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
__global__ void travel_kernel(int32_t k, ck_bounds bounds) {
  const int32_t group = threadIdx.x / warp_size;
  const int32_t end = min(k, (group + 1) * bounds.group_size);
  float most = 0;
  for (int32_t p = group * bounds.group_size + lane_index(); p < end; p += warp_size)
    most = fmaxf(most, bounds.drifts[bounds.order[p]]);
  most = max_lanes(most);
  if (lane_index() == 0) {
    bounds.group_drifts[group] = most;
    bounds.travelled[group] = ck_farther(bounds.travelled[group], most);
  }
}

// The next three kernels are a counting sort. Rows of one centre need much the same groups, so a
// block of the screen examines few more groups than each of its rows needs.
__device__ inline int32_t &start_of(const Queue &queue, int32_t position) {
  return queue.starts[position * Queue::spacing];
}

__global__ void count_kernel(Search search, ck_bounds bounds, Queue queue) {
  for (int64_t i = thread_index(); i < search.span.count; i += thread_count()) {
    const int32_t label = search.nearest[search.span.first + i];
    Queue::Entry entry = {0, ck_groups_in_doubt(&bounds, search.span.first + i, label)};
    if (entry.groups != 0)
      entry.number = atomicAdd(&start_of(queue, bounds.positions[label]), 1);
    queue.ranked[i] = entry;
  }
}

__global__ void __launch_bounds__(scan_threads) starts_kernel(Search search, Queue queue) {
  using Scan = cub::BlockScan<int32_t, scan_threads>;
  __shared__ Scan::TempStorage storage;
  int32_t before = 0;
  for (int32_t first = 0; first < search.k; first += scan_threads) {
    const int32_t position = first + threadIdx.x;
    int32_t start = 0;
    int32_t total = 0;
    Scan(storage).ExclusiveSum(position < search.k ? start_of(queue, position) : 0, start, total);
    if (position < search.k)
      start_of(queue, position) = before + start;
    before += total;
    __syncthreads();
  }
  if (threadIdx.x == 0)
    search.lists.counts->queued = before;
}

__global__ void queue_kernel(Search search, ck_bounds bounds, Queue queue) {
  for (int64_t i = thread_index(); i < search.span.count; i += thread_count()) {
    const auto slot = static_cast<int32_t>(search.span.first + i);
    const Queue::Entry entry = queue.ranked[i];
    if (entry.groups != 0)
      queue.sorted[start_of(queue, bounds.positions[search.nearest[slot]]) + entry.number] = {
          slot, entry.groups};
  }
}

} // namespace

// With under four tiles, or under about 0.15 ms of products, a pass goes on memory and launches.
// A tenth of the rows' bytes keeps the back end's whole memory under one and a half times them.
ck_bounds_offer offer(const ck_backend *backend, int32_t k) {
  const Gpu &gpu = gpu_of(backend);
  const int32_t tile = gpu.operands.tile_centres;
  const double work = 1.0 * gpu.matrix.rows * k * ck_max(gpu.matrix.columns, 64);
  return ck_bounds_offer{tile, tile, ck_max(36, gpu.matrix.columns * 8 / 10), 2,
                         0,    true, k >= 4 * tile && work > 0x1p35};
}

ck_status drift(ck_backend *backend, ck_bounds bounds) {
  const Gpu &gpu = gpu_of(backend);
  const int32_t k = gpu.operands.k;
  const ck_matrix centres = ck_doubles(gpu.centres, k, gpu.matrix.columns);
  CK_TRY(launch(gpu, drift_kernel, Grid{ck_ceil_div(k, 4), 4 * warp_size}, centres, gpu.frame.scale,
                bounds));
  return launch(gpu, travel_kernel, Grid{1, bounds.groups * warp_size}, k, bounds);
}

ck_status fill_queue(Gpu &gpu, const Search &search, const ck_bounds &bounds) {
  Queue &queue = gpu.queue;
  if (search.k > gpu.queue_centres) {
    ck_scope *memory = &gpu.queue_memory;
    (void)ck_scope_close(memory, CK_OK);
    gpu.queue_centres = 0;
    queue.ranked = CK_TAKE(memory, Queue::Entry, gpu.span_rows);
    queue.sorted = CK_TAKE(memory, Queue::Entry, gpu.span_rows);
    queue.starts = CK_TAKE(memory, int32_t, int64_t{search.k} * Queue::spacing);
    CK_TRY(ck_scope_check(memory));
    gpu.queue_centres = search.k;
  }
  const Grid rows = grid_for(gpu, search.span.count);
  CK_TRY(fill(&gpu.base, queue.starts, 0, CK_BYTES(queue.starts, Queue::spacing * search.k)));
  CK_TRY(launch(gpu, count_kernel, rows, search, bounds, queue));
  CK_TRY(launch(gpu, starts_kernel, Grid{1, scan_threads}, search, queue));
  return launch(gpu, queue_kernel, rows, search, bounds, queue);
}

} // namespace ck
