// Labels rows when the centres are so few that a warp has all their scores in registers at once. It
// then knows each row's limit before it looks for survivors, and rechecks them itself.
#include "cuda/assign/small_k.cuh"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/topk.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/small_k_config.cuh"
#include "cuda/common/exact_distance.cuh"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mainloop.cuh"
#include "cuda/filter/mma.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {
namespace {

// A row with more survivors than this is cheaper in the dense kernel.
int32_t max_survivors(const Gpu &gpu) {
  return static_cast<int32_t>(ck_max(8, 32 / pair_cost(gpu)));
}

// Copies all centres to shared memory as one tile: the cells step by step, and then the biases.
template <class Config>
__device__ inline void load_centres(const Operands &in, uint4 *shared_centres) {
  const int tile_pieces = 2 * in.tile_centres;
  for (int i = threadIdx.x; i < in.steps * Config::step_pieces; i += Config::threads) {
    const int piece = i % Config::step_pieces;
    const int tile_step = piece / tile_pieces * in.steps + i / Config::step_pieces;
    cp_async(shared_centres + i, reinterpret_cast<const uint4 *>(in.tiles) +
                                     tile_step * tile_pieces + piece % tile_pieces);
  }
  if (threadIdx.x < Config::bias_pieces)
    cp_async(shared_centres + in.steps * Config::step_pieces + threadIdx.x,
             reinterpret_cast<const uint4 *>(in.biases) + threadIdx.x);
  cp_async_commit();
  cp_async_wait<0>();
  __syncthreads();
}

__device__ inline float limit_of(const ck_filter &filter, ck_rounded row, float score) {
  const ck_rounded best = centre_from_score(filter, row, score);
  return ck_limit_from_best(&filter, row, best, score, ck_upper_bound(&filter, row, best, score));
}

template <class Config> __device__ inline int count_of(const Quarters<uint32_t> &survivors) {
  const uint32_t(&of)[4] = survivors.of;
  if (Scores<Config>::per_row <= 16)
    return __popc(of[0] + (of[1] << 16)) + __popc(of[2] + (of[3] << 16));
  return __popc(of[0]) + __popc(of[1]) + __popc(of[2]) + __popc(of[3]);
}

// The position of a row's survivor. The result is meaningless unless there is exactly one.
template <class Config>
__device__ inline int32_t only_survivor(const Quarters<uint32_t> &survivors) {
  const uint32_t odd = survivors.of[1] | survivors.of[3];
  const uint32_t upper = survivors.of[2] | survivors.of[3];
  const uint32_t place = 31 - __clz(odd | upper | survivors.of[0]);
  return Scores<Config>::position(0, place % 32, min(odd, 1U) + 2 * min(upper, 1U));
}

// Takes one centre out of a row's survivors, or returns -1 if none is left.
template <class Config> __device__ inline int32_t next_survivor(Quarters<uint32_t> &survivors) {
  uint32_t bits = 0;
  int quarter = 0;
#pragma unroll
  for (int q = 0; q < 4; q++) {
    quarter = survivors.of[q] != 0 ? q : quarter;
    bits = survivors.of[q] != 0 ? survivors.of[q] : bits;
  }
  const uint32_t place = 31 - __clz(bits);
#pragma unroll
  for (int q = 0; q < 4; q++)
    survivors.of[q] &= q == quarter ? ~(1U << place % 32) : ~0U;
  return bits == 0 ? -1 : Scores<Config>::position(0, place % 32, quarter);
}

// A warp's rows that have several survivors. They are rechecked once there is about one for each
// lane, so that few lanes idle.
struct Pending {
  Quarters<uint32_t> survivors[warp_size];
  int32_t slots[warp_size];
};

template <class Config>
__device__ inline void recheck_pending(const AssignBatch &batch, const Pending &pending,
                                       int count) {
  __syncwarp();
  const int own = min(lane_index(), count - 1);
  Quarters<uint32_t> survivors = pending.survivors[own];
  ck_pair winner = {pending.slots[own], INT32_MAX, INFINITY};
  const ck_matrix centres = ck_doubles(batch.centres, batch.k, batch.matrix.columns);
  while (true) {
    const int32_t centre = next_survivor<Config>(survivors);
    if (!__any_sync(full_mask, centre >= 0))
      break;
    const ck_pair pair = {winner.query, centre,
                          warp_distances(batch.matrix, centres, winner.query, max(centre, 0))};
    if (centre >= 0 && ck_precedes(pair, winner))
      winner = pair;
  }
  if (lane_index() < count)
    batch.nearest[winner.query] = winner.id;
  __syncwarp();
}

// A block keeps the centres in shared memory, and after that its warps never wait for each other. A
// warp owns 32 rows at a time, one for each thread, and loads the next 32 while it works on these.
template <class Config>
__global__ void __launch_bounds__(Config::threads, Config::min_blocks)
    small_k_kernel(Operands in, AssignBatch batch, int32_t max_survivors) {
  extern __shared__ __align__(128) uint4 shared_centres[];
  __shared__ Quarters<float> lowest[Config::threads];
  __shared__ Quarters<uint32_t> within[Config::threads];
  __shared__ Pending all_pending[pair_warps];
  Pending &pending = all_pending[threadIdx.x / warp_size];
  grid_dependency_sync();
  const auto count = static_cast<int32_t>(batch.span.count);
  const auto stride = static_cast<int32_t>(thread_count());
  const int32_t pairs = Config::steps == 1 ? 1 : in.steps / 2;
  const uint32_t zero = opaque_zero(in);
  const Cell *rows[4];
  uint4 cells[4];
  ck_rounded next_rounded;
  const auto row_bytes = static_cast<uint32_t>(pairs * (Config::steps == 1 ? 32 : 64));
  const char *first_row = reinterpret_cast<const char *>(in.rows) + batch.span.first * row_bytes;
  const char *own_cells = first_row + lane_index() % 4 * (Config::steps == 1 ? 8 : 16);
  const ck_rounded *rounded_rows = in.rounded_rows + batch.span.first;
  const auto move_to = [&](int32_t item) {
    const int32_t first = item - lane_index();
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const uint32_t row = min(first + lane_index() / 4 + 8 * r, count - 1);
      rows[r] = reinterpret_cast<const Cell *>(own_cells + uint64_t{row} * row_bytes);
    }
    next_rounded = rounded_rows[min(item, count - 1)];
    const uint32_t later = min(item + stride, count - 1);
#pragma unroll 1
    for (int32_t pair = 0; pair < pairs; pair++)
      prefetch(first_row + uint64_t{later} * row_bytes + 64 * pair);
    prefetch(rounded_rows + later);
  };
  move_to(static_cast<int32_t>(thread_index()));
  load_pair<Config>(cells, rows, 0, 2);
  const ck_filter filter = filter_of(in);
  load_centres<Config>(in, shared_centres);

  int n_pending = 0;
  for (auto item = static_cast<int32_t>(thread_index()); item - lane_index() < count;
       item += stride) {
    const ck_rounded rounded = next_rounded;
    Scores<Config> scores(shared_centres + in.steps * Config::step_pieces);
    const auto multiply = [&](int32_t pair) {
      Fragments fragments = arrange(cells, zero);
      const bool last = pair + 1 == pairs;
      if (last)
        move_to(item + stride);
      load_pair<Config>(cells, rows, last ? 0 : pair + 1, INT32_MAX);
      multiply_pair(scores, fragments, shared_centres + 2 * pair * Config::step_pieces, 0);
    };
    multiply(0);
#pragma unroll 1
    for (int32_t pair = 1; pair < pairs; pair++)
      multiply(pair);

#pragma unroll
    for (int r = 0; r < 4; r++)
      own_quarter(lowest, r) = scores.lowest(r);
    __syncwarp();
    const float limit = limit_of(filter, rounded, lowest_of(lowest[threadIdx.x]));
#pragma unroll
    for (int r = 0; r < 4; r++)
      own_quarter(within, r) = scores.within(r, from_owner(limit, r));
    __syncwarp();
    const Quarters<uint32_t> survivors = within[threadIdx.x];
    const int n_survivors = count_of<Config>(survivors);

    const int32_t slot = static_cast<int32_t>(batch.span.first) + min(item, count - 1);
    const bool filtered = is_usable(limit);
    const bool is_decided = filtered && n_survivors == 1;
    if (item < count)
      batch.nearest[slot] = only_survivor<Config>(survivors);
    if (__all_sync(full_mask, is_decided || item >= count))
      continue;
    const bool overflows = item < count && (!filtered || n_survivors > max_survivors);
    const int32_t place = warp_reserve(&batch.lists.counts->overflow, overflows);
    if (overflows)
      batch.lists.overflow[place] = slot;
    const bool is_pending = item < count && !is_decided && !overflows;
    const unsigned joining = __ballot_sync(full_mask, is_pending);
    if (n_pending + __popc(joining) > warp_size) {
      recheck_pending<Config>(batch, pending, n_pending);
      n_pending = 0;
    }
    if (is_pending) {
      const int index = n_pending + __popc(joining & ((1U << lane_index()) - 1));
      pending.survivors[index] = survivors;
      pending.slots[index] = slot;
    }
    n_pending += __popc(joining);
  }
  if (n_pending > 0)
    recheck_pending<Config>(batch, pending, n_pending);
}

} // namespace

bool is_small_k(const Gpu &gpu, const FilterInput &input, ck_span span) {
  return input.variant != Variant::wide_rows && span.list == nullptr &&
         input.operands.order == nullptr &&
         suits_small_k(gpu.shared_memory, input.operands.k, input.operands.steps);
}

// At worst every row has as many survivors as the kernel rechecks itself.
int64_t small_k_rows(const Gpu &gpu, const FilterInput &input) {
  const int64_t pairs = ck_min(input.operands.k, max_survivors(gpu));
  const double terms = 1.0 * pairs * pair_cost(gpu) * input.matrix.columns;
  return ck_round_up(1 + static_cast<int64_t>(double_budget(gpu) / terms), pair_threads);
}

ck_status assign_small_k(const Gpu &gpu, const FilterInput &input, const AssignBatch &batch) {
  const int32_t steps = input.operands.steps;
  return with_small_k_config(batch.k, steps, [&](auto config) {
    using Config = decltype(config);
    const size_t bytes = small_k_tile_bytes<Config>(steps);
    if (bytes + small_k_static_bytes > 48 << 10)
      CK_TRY(allow_shared(gpu, small_k_kernel<Config>,
                          small_k_max_centre_bytes + Config::bias_pieces * sizeof(uint4)));
    const int64_t blocks =
        ck_min(ck_ceil_div(batch.span.count, Config::threads),
               small_k_blocks<Config>(gpu.shared_memory, steps) * gpu.multiprocessors());
    return launch_dependent(gpu, small_k_kernel<Config>, Grid{blocks, Config::threads, bytes},
                            input.operands, batch, max_survivors(gpu));
  });
}

} // namespace ck
