// Labels rows among centres so few that a warp holds all their scores at once. It then knows each
// row's limit before it looks for survivors, and settles the close calls itself.
//
// A block keeps the centres in shared memory. Its warps never wait for each other: each takes 32
// rows at a time, and reads the next while it works on these.
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/topk.h"
#include "cuda/assign/assign.cuh"
#include "cuda/common/exact_distance.cuh"
#include "cuda/filter/mainloop.cuh"

namespace ck {
namespace {

constexpr int least_centres = 32;
constexpr int most_centres = 128;
constexpr int most_centre_bytes = 32 << 10;
constexpr int own_shared_bytes = 25 << 10; // the most that a block takes beside them

// A row with more is cheaper in the dense kernel.
constexpr int most_survivors = 8;

// Two steps stand for any number of pairs.
template <int Steps, int Centres>
using Few = Shape<Steps, Centres, pair_warps, (Centres > 64) ? 2 : (Steps *Centres > 64 ? 3 : 4), 1,
                  false, false>;

int centres_held(int32_t k) {
  return static_cast<int>(ck_max(least_centres, ck_round_up(k, 16)));
}

// The cells go by step, and then come the biases.
template <class S> __device__ inline void hold_centres(const Operands &in, uint4 *held) {
  const int tile_pieces = 2 * in.tile_centres;
  for (int i = threadIdx.x; i < in.steps * S::step_pieces; i += S::threads) {
    const int piece = i % S::step_pieces;
    const int tile_step = piece / tile_pieces * in.steps + i / S::step_pieces;
    copy_piece(held + i, reinterpret_cast<const uint4 *>(in.tiles) + tile_step * tile_pieces +
                             piece % tile_pieces);
  }
  if (threadIdx.x < S::bias_pieces)
    copy_piece(held + in.steps * S::step_pieces + threadIdx.x,
               reinterpret_cast<const uint4 *>(in.biases) + threadIdx.x);
  commit_copies();
  await_copies<0>();
  __syncthreads();
}

__device__ inline float limit_of(const ck_filter &filter, ck_rounded row, float score) {
  const ck_rounded best = any_centre(filter, row, score);
  return ck_limit_from_best(&filter, row, best, score, ck_upper_bound(&filter, row, best, score));
}

template <class S> __device__ inline int count_of(const Quarters<uint32_t> &survivors) {
  const uint32_t(&of)[4] = survivors.of;
  if (Scores<S>::per_row <= 16)
    return __popc(of[0] + (of[1] << 16)) + __popc(of[2] + (of[3] << 16));
  return __popc(of[0]) + __popc(of[1]) + __popc(of[2]) + __popc(of[3]);
}

// Means nothing unless there is just one.
template <class S> __device__ inline int32_t only_survivor(const Quarters<uint32_t> &survivors) {
  const uint32_t odd = survivors.of[1] | survivors.of[3];
  const uint32_t upper = survivors.of[2] | survivors.of[3];
  const uint32_t place = 31 - __clz(odd | upper | survivors.of[0]);
  return Scores<S>::position(0, place % 32, min(odd, 1U) + 2 * min(upper, 1U));
}

// Takes one centre out of a row's survivors, or returns -1 if none is left.
template <class S> __device__ inline int32_t next_survivor(Quarters<uint32_t> &survivors) {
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
  return bits == 0 ? -1 : Scores<S>::position(0, place % 32, quarter);
}

// Rows with several survivors wait until the warp has about one for each lane.
struct Waiting {
  Quarters<uint32_t> survivors[warp_size];
  int32_t slots[warp_size];
};

template <class S>
__device__ inline void settle_waiting(const Search &search, const Waiting &waiting, int count) {
  __syncwarp();
  const int own = min(lane_index(), count - 1);
  Quarters<uint32_t> survivors = waiting.survivors[own];
  ck_pair winner = {waiting.slots[own], INT32_MAX, INFINITY};
  const ck_matrix centres = ck_doubles(search.centres, search.k, search.matrix.columns);
  while (true) {
    const int32_t centre = next_survivor<S>(survivors);
    if (!__any_sync(all_lanes, centre >= 0))
      break;
    const ck_pair pair = {winner.query, centre,
                          warp_distances(search.matrix, centres, winner.query, max(centre, 0))};
    if (centre >= 0 && ck_precedes(pair, winner))
      winner = pair;
  }
  if (lane_index() < count)
    search.nearest[winner.query] = winner.id;
  __syncwarp();
}

template <class S>
__global__ void __launch_bounds__(S::threads, S::blocks) few_kernel(Operands in, Search search) {
  extern __shared__ __align__(128) uint4 held[];
  __shared__ Quarters<float> lowest[S::threads];
  __shared__ Quarters<uint32_t> within[S::threads];
  __shared__ Waiting all_waiting[pair_warps];
  Waiting &waiting = all_waiting[threadIdx.x / warp_size];
  follow();
  const auto count = static_cast<int32_t>(search.span.count);
  const auto stride = static_cast<int32_t>(thread_count());
  const int32_t pairs = S::steps == 1 ? 1 : in.steps / 2;
  const uint32_t zero = hidden_zero(in);
  const __half *rows[4];
  uint4 cells[4];
  ck_rounded next_rounded;
  const auto row_bytes = static_cast<uint32_t>(pairs * (S::steps == 1 ? 32 : 64));
  const char *first_row = reinterpret_cast<const char *>(in.rows) + search.span.first * row_bytes;
  const char *own_cells = first_row + lane_index() % 4 * (S::steps == 1 ? 8 : 16);
  const ck_rounded *rounded_rows = in.rounded_rows + search.span.first;
  const auto turn_to = [&](int32_t item) {
    const int32_t first = item - lane_index();
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const uint32_t row = min(first + lane_index() / 4 + 8 * r, count - 1);
      rows[r] = reinterpret_cast<const __half *>(own_cells + uint64_t{row} * row_bytes);
    }
    next_rounded = rounded_rows[min(item, count - 1)];
    const uint32_t later = min(item + stride, count - 1);
#pragma unroll 1
    for (int32_t pair = 0; pair < pairs; pair++)
      prefetch(first_row + uint64_t{later} * row_bytes + 64 * pair);
    prefetch(rounded_rows + later);
  };
  turn_to(static_cast<int32_t>(thread_index()));
  load_pair<S>(cells, rows, 0, 2);
  const ck_filter filter = filter_of(in);
  hold_centres<S>(in, held);

  int n_waiting = 0;
  for (auto item = static_cast<int32_t>(thread_index()); item - lane_index() < count;
       item += stride) {
    const ck_rounded rounded = next_rounded;
    Scores<S> scores(held + in.steps * S::step_pieces);
    const auto multiply = [&](int32_t pair) {
      Fragments fragments = arrange(cells, zero);
      const bool last = pair + 1 == pairs;
      if (last)
        turn_to(item + stride);
      load_pair<S>(cells, rows, last ? 0 : pair + 1, INT32_MAX);
      multiply_pair(scores, fragments, held + 2 * pair * S::step_pieces, 0);
    };
    multiply(0);
#pragma unroll 1
    for (int32_t pair = 1; pair < pairs; pair++)
      multiply(pair);

#pragma unroll
    for (int r = 0; r < 4; r++) {
      float low = scores.at(r, 0);
#pragma unroll
      for (int i = 1; i < Scores<S>::per_row; i++)
        low = fminf(low, scores.at(r, i));
      own_quarter(lowest, r) = low;
    }
    __syncwarp();
    const float limit = limit_of(filter, rounded, lowest_of(lowest[threadIdx.x]));
#pragma unroll
    for (int r = 0; r < 4; r++)
      own_quarter(within, r) = scores.within(r, from_owner(limit, r));
    __syncwarp();
    const Quarters<uint32_t> survivors = within[threadIdx.x];
    const int n_survivors = count_of<S>(survivors);

    const int32_t slot = static_cast<int32_t>(search.span.first) + min(item, count - 1);
    const bool filtered = limit < CK_PADDING_SCORE / 2;
    const bool is_sure = filtered && n_survivors == 1;
    if (item < count)
      search.nearest[slot] = only_survivor<S>(survivors);
    if (__all_sync(all_lanes, is_sure || item >= count))
      continue;
    const bool is_crowded = item < count && (!filtered || n_survivors > most_survivors);
    const int32_t place = reserve(&search.lists.counts->crowded, is_crowded);
    if (is_crowded)
      search.lists.crowded[place] = slot;
    const bool waits = item < count && !is_sure && !is_crowded;
    const unsigned joining = __ballot_sync(all_lanes, waits);
    if (n_waiting + __popc(joining) > warp_size) {
      settle_waiting<S>(search, waiting, n_waiting);
      n_waiting = 0;
    }
    if (waits) {
      const int seat = n_waiting + __popc(joining & ((1U << lane_index()) - 1));
      waiting.survivors[seat] = survivors;
      waiting.slots[seat] = slot;
    }
    n_waiting += __popc(joining);
  }
  if (n_waiting > 0)
    settle_waiting<S>(search, waiting, n_waiting);
}

template <class S>
ck_status launch_few(const Gpu &gpu, const FilterInput &input, const Search &search) {
  const size_t bytes = (input.operands.steps * S::step_pieces + S::bias_pieces) * sizeof(uint4);
  if (bytes + own_shared_bytes > 48 << 10)
    CK_TRY(allow_shared(gpu, few_kernel<S>, most_centre_bytes + S::bias_pieces * sizeof(uint4)));
  const int64_t resident = ck_clamp(gpu.shared_bytes / (bytes + own_shared_bytes), 1, S::blocks);
  const int64_t blocks =
      ck_min(ck_ceil_div(search.span.count, S::threads), resident * gpu.multiprocessors());
  return chain(gpu, few_kernel<S>, Grid{blocks, S::threads, bytes}, input.operands, search);
}

template <int Steps, int Centres = most_centres>
ck_status launch_for_steps(const Gpu &gpu, const FilterInput &input, const Search &search) {
  if constexpr (Centres > least_centres)
    if (centres_held(search.k) < Centres)
      return launch_for_steps<Steps, Centres - 16>(gpu, input, search);
  return launch_few<Few<Steps, Centres>>(gpu, input, search);
}

} // namespace

bool are_few(const FilterInput &input, ck_span span) {
  const int32_t k = input.operands.k;
  return k <= most_centres && input.variant != Variant::streamed && span.list == nullptr &&
         input.operands.order == nullptr &&
         centres_held(k) * input.operands.steps * step_columns * sizeof(__half) <=
             most_centre_bytes;
}

ck_status label_among_few(const Gpu &gpu, const FilterInput &input, const Search &search) {
  return input.operands.steps == 1 ? launch_for_steps<1>(gpu, input, search)
                                   : launch_for_steps<2>(gpu, input, search);
}

} // namespace ck
