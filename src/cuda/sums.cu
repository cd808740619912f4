// Keeps the clusters' exact sums, and takes their means.
#include "state.cuh"

namespace ck {
namespace {

// Atomic additions to one address take turns. So small stats are added up in several copies, which
// share this many cells and are zero between operations.
constexpr int64_t copy_cells = 1 << 18;
constexpr int64_t most_copies = 256;

constexpr int move_warps = 8;
constexpr int move_threads = move_warps * warp_size;

struct Move {
  int32_t lane;
  int32_t from;
  int32_t to;
};

template <bool Narrow>
__device__ inline void move_row(const ck_moves &moves, const ck_stats &stats, int64_t *cells,
                                int64_t row, Move move, int lanes) {
  const ck_binary weight = ck_row_weight(moves.weights, row);

  constexpr int ahead = 4; // reads in flight
  for (int32_t first = lane_index() % lanes; first < stats.columns; first += ahead * lanes) {
    double cached[ahead];
#pragma unroll
    for (int i = 0; i < ahead; i++)
      cached[i] = first + i * lanes < stats.columns
                      ? read<Narrow>(moves.matrix, row, first + i * lanes)
                      : 0;
#pragma unroll
    for (int i = 0; i < ahead; i++) {
      if (cached[i] == 0)
        continue;
      const ck_field field = stats.fields[first + i * lanes];
      ck_exact_add(cells + move.to * stats.width, field, cached[i], weight, 1);
      if (move.from >= 0)
        ck_exact_add(cells + move.from * stats.width, field, cached[i], weight, -1);
    }
  }
}

// A warp looks at 32 labels, then gives `lanes` lanes to each row that moved.
template <bool Narrow>
__global__ void __launch_bounds__(move_threads)
    accumulate_kernel(ck_moves moves, ck_span span, ck_stats stats, int64_t *copies,
                      int32_t n_copies, int lanes) {
  __shared__ Move all_moved[move_warps][warp_size];
  Move *moved = all_moved[threadIdx.x / warp_size];
  const int lane = lane_index();
  int64_t *cells = copies + thread_index() / warp_size % n_copies * stats.size;
  const int64_t end = span.first + span.count;
  int total = 0;
  for (int64_t first = span.first + thread_index() - lane; first < end; first += thread_count()) {
    const int64_t row = first + lane;
    Move own = {lane, 0, 0};
    if (row < end)
      own = Move{lane, moves.from ? moves.from[row] : -1, moves.to ? moves.to[row] : 0};
    const bool has_moved = own.from != own.to;
    total += has_moved;
    const ck_binary weight = has_moved ? ck_row_weight(moves.weights, row) : ck_binary{0, 0, false};
    if (has_moved && moves.from != nullptr)
      moves.from[row] = own.to;
    const unsigned weighty = __ballot_sync(all_lanes, weight.digits != 0);
    if (weight.digits != 0) {
      moved[__popc(weighty & ((1U << lane) - 1))] = own;
      ck_add_weight(&stats, cells, own.to, weight, 1);
      if (own.from >= 0)
        ck_add_weight(&stats, cells, own.from, weight, -1);
      if (moves.weights != nullptr)
        ck_add_weight(&stats, cells, stats.k, weight, 1);
    }
    __syncwarp();
    for (int i = lane / lanes; i < __popc(weighty); i += warp_size / lanes)
      move_row<Narrow>(moves, stats, cells, first + moved[i].lane, moved[i], lanes);
    __syncwarp();
  }
  total = sum_lanes(total);
  if (lane == 0) {
    ck_limb_add(&cells[stats.size - 1], total);
    if (moves.weights == nullptr)
      ck_limb_add(&cells[ck_weight_cell(&stats, stats.k)], total);
  }
}

constexpr int64_t merged_at_once = 16;

// A thread owns one cell of a few records.
__global__ void merge_kernel(int64_t *from, int64_t records, int64_t width, int64_t *to,
                             bool clear) {
  const int64_t items = ck_ceil_div(records, merged_at_once) * width;
  for (int64_t i = thread_index(); i < items; i += thread_count()) {
    const int64_t first = i / width * merged_at_once;
    const int64_t count = ck_min(merged_at_once, records - first);
    int64_t *cells = from + first * width + i % width;
    int64_t sum = 0;
#pragma unroll
    for (int64_t r = 0; r < merged_at_once; r++)
      sum += r < count ? cells[r * width] : 0;
    for (int64_t r = 0; clear && r < count; r++)
      cells[r * width] = 0;
    ck_limb_add(to + i % width, sum);
  }
}

ck_status merge_records(const Gpu &gpu, int64_t *from, int64_t records, int64_t width, int64_t *to,
                        bool clear) {
  return launch(gpu, merge_kernel, grid_for(gpu, ck_ceil_div(records, merged_at_once) * width),
                from, records, width, to, clear);
}

__global__ void means_kernel(ck_stats stats, double *centres) {
  for (int64_t i = thread_index(); i < int64_t{stats.k} * stats.columns; i += thread_count()) {
    const auto cluster = static_cast<int32_t>(i / stats.columns);
    const ck_wide weight = ck_cluster_weight(&stats, cluster);
    if (weight.head != 0)
      centres[i] = ck_mean(&stats, cluster, static_cast<int32_t>(i % stats.columns), weight);
  }
}

} // namespace

ck_status accumulate(ck_backend *backend, ck_moves moves, ck_span span, ck_stats stats) {
  Gpu &gpu = gpu_of(backend);
  const Grid grid = grid_for(gpu, span.count, move_threads);
  const auto kernel =
      ck_is_narrow(&moves.matrix) ? accumulate_kernel<true> : accumulate_kernel<false>;
  const int lanes = lanes_for(stats.columns);
  const auto n_copies =
      static_cast<int32_t>(ck_min(ck_min(copy_cells / stats.size, most_copies), span.count / 256));
  if (n_copies < 2)
    return launch(gpu, kernel, grid, moves, span, stats, stats.cells, 1, lanes);
  if (gpu.copies == nullptr) {
    gpu.copies = CK_TAKE(&gpu.sum_memory, int64_t, copy_cells);
    CK_TRY(ck_scope_check(&gpu.sum_memory));
    CK_TRY(fill(backend, gpu.copies, 0, CK_BYTES(gpu.copies, copy_cells)));
  }
  CK_TRY(launch(gpu, kernel, grid, moves, span, stats, gpu.copies, n_copies, lanes));
  return merge_records(gpu, gpu.copies, n_copies, stats.size, stats.cells, true);
}

ck_status merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                int64_t *to) {
  return merge_records(gpu_of(backend), const_cast<int64_t *>(from), records, width, to, false);
}

ck_status means(ck_backend *backend, ck_stats stats, double *centres) {
  const Gpu &gpu = gpu_of(backend);
  return launch(gpu, means_kernel, grid_for(gpu, int64_t{stats.k} * stats.columns), stats, centres);
}

} // namespace ck
