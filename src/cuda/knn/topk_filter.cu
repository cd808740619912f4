// The tensor-core stage of a search for neighbours. A query's limit follows its k-th best score so
// far, so almost every tile is dismissed by one comparison a score, and nothing n x n is stored.
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/error_bound.h"
#include "cuda/filter/dispatch.cuh"
#include "cuda/knn/probe.cuh"

namespace ck {
namespace {

__device__ inline int32_t count_up_to(const Candidate *list, int32_t length, float score) {
  int32_t count = 0;
  for (int32_t i = lane_index(); i - lane_index() < length; i += warp_size)
    count += __popc(__ballot_sync(all_lanes, i < length && list[i].score <= score));
  return count;
}

// A score that at least `needed` of the list reach, and at most `spare` more unless they tie.
__device__ inline float cutoff(const Candidate *list, int32_t length, int32_t needed,
                               int32_t spare) {
  float low = INFINITY;
  float high = -INFINITY;
  for (int32_t i = lane_index(); i < length; i += warp_size) {
    low = fminf(low, list[i].score);
    high = fmaxf(high, list[i].score);
  }
  low = -max_lanes(-low);
  high = max_lanes(high);
  for (int32_t halvings = 0, within = length; halvings < 40 && within > needed + spare;
       halvings++) {
    const float middle = (low + high) / 2;
    const int32_t count = count_up_to(list, length, middle);
    (count < needed ? low : high) = middle;
    within = count < needed ? within : count;
  }
  return high;
}

// The whole warp lowers one query's limit, and drops the candidates above it.
__device__ inline Query thin(const Operands &in, Candidate *list, int32_t length, int32_t needed,
                             int32_t spare, Query query) {
  const ck_filter filter = filter_of(in);
  const float score = cutoff(list, length, needed, spare);
  float reach = 0;
  for (int32_t i = lane_index(); i < length; i += warp_size)
    if (list[i].score <= score)
      reach = fmaxf(reach, ck_upper_bound(&filter, query.rounded,
                                          in.rounded_centres[list[i].position], list[i].score));
  query.reach = fminf(query.reach, max_lanes(reach));
  query.limit = fminf(query.limit, ck_score_limit(&filter, query.rounded, query.reach));
  query.kept = 0;
  for (int32_t i = lane_index(); i - lane_index() < length; i += warp_size) {
    const Candidate candidate = i < length ? list[i] : Candidate{INFINITY, 0};
    const unsigned staying = __ballot_sync(all_lanes, candidate.score <= query.limit);
    __syncwarp();
    if (candidate.score <= query.limit)
      list[query.kept + __popc(staying & ((1U << lane_index()) - 1))] = candidate;
    query.kept += __popc(staying);
  }
  return query;
}

// Thins the lists of the warp's queries that ask for it. One that stays too long to take another
// tile and a warp's worth is left to the scan.
template <class S>
__device__ inline void thin_lists(const Operands &in, const Shortlists &lists,
                                  Candidate *warp_lists, int32_t &length, bool asks, int32_t needed,
                                  int32_t spare, Query &own) {
  asks = asks && length >= needed && own.limit > -INFINITY;
  for (unsigned left = __ballot_sync(all_lanes, asks); left != 0; left &= left - 1) {
    const int lane = __ffs(left) - 1;
    const auto shared = [&](auto value) { return __shfl_sync(all_lanes, value, lane); };
    const Query query = thin(in, warp_lists + lane * lists.capacity, shared(length), needed, spare,
                             Query{{shared(own.rounded.square), shared(own.rounded.residual)},
                                   shared(own.reach),
                                   shared(own.limit),
                                   0});
    if (lane == lane_index()) {
      own = query;
      length = query.kept;
      if (query.kept > lists.capacity - S::centres - warp_size)
        own.limit = -INFINITY;
    }
  }
  __syncwarp();
}

// A block owns one query for each thread. Lists are thinned when the tiles met have doubled, so
// that all warps do it at once, and otherwise only when they are full.
template <class S>
__device__ inline void sift_block(const Operands &in, const Hunt &hunt, const Shortlists &lists,
                                  double scale) {
  __shared__ Block<S::threads> block;
  const auto item = static_cast<int32_t>(thread_index());
  const int32_t row = hunt.rows[min(item, hunt.count - 1)];
  const int32_t needed = hunt.knn.k + (hunt.knn.first_query == 0); // a sample finds itself
  Candidate *warp_lists = lists.candidates + int64_t{item - lane_index()} * lists.capacity;
  int32_t *warp_lengths = block.lengths + threadIdx.x - lane_index();
  int32_t &length = block.lengths[threadIdx.x];
  Query &own = block.queries[threadIdx.x];
  own = {in.rounded_rows[row], INFINITY, CK_PADDING_SCORE / 2, 0};
  if (item >= hunt.count || !(own.rounded.residual < INFINITY))
    own.limit = -INFINITY;
  length = 0;
  block.labels[threadIdx.x] = hunt.knn.labels[row];

  MarkedTiles tiles = {0, static_cast<int32_t>(ck_ceil_div(in.k, S::centres)), block.marks, 0};
  while ((tiles.end - 1) >> tiles.shift >= 32 * mark_words)
    tiles.shift++;
  int32_t met = 0;
#pragma unroll 1
  for (int round = 0; round < 2; round++) {
    block.reaches[threadIdx.x] =
        own.limit > -INFINITY ? sqrt(hunt.knn.offsets[row]) + own.reach / scale : -1;
    plan(hunt, block, round == 0, tiles.shift + __ffs(S::centres) - 1, in.k, scale);
    tiles.first = tiles.from(0);
    float limits[4];
#pragma unroll
    for (int r = 0; r < 4; r++)
      limits[r] = from_owner(own.limit, r);

    const auto take = [&](const Scores<S> &scores, int32_t tile) {
      bool hits[4] = {};
#pragma unroll
      for (int i = 0; i < 4 * Scores<S>::per_row; i++)
        hits[i % 4] |= scores.at(i % 4, i / 4) <= limits[i % 4];
      met++;
      const bool doubled = (met & (met - 1)) == 0;
      if (!__any_sync(all_lanes, hits[0] | hits[1] | hits[2] | hits[3] | doubled))
        return;
#pragma unroll
      for (int r = 0; r < 4; r++) {
        if (!hits[r])
          continue;
        int count = 0;
#pragma unroll
        for (int i = 0; i < Scores<S>::per_row; i++)
          count += scores.at(r, i) <= limits[r];
        const int owner = lane_index() / 4 + 8 * r;
        Candidate *next =
            warp_lists + owner * lists.capacity + atomicAdd(&warp_lengths[owner], count);
#pragma unroll
        for (int i = 0; i < Scores<S>::per_row; i++)
          if (scores.at(r, i) <= limits[r])
            *next++ = Candidate{scores.at(r, i), Scores<S>::position(tile, i)};
      }
      __syncwarp();
      const bool asks =
          length > lists.capacity - S::centres || (doubled && 2 * length > 3 * own.kept);
      thin_lists<S>(in, lists, warp_lists, length, asks, needed, needed / 8, own);
#pragma unroll
      for (int r = 0; r < 4; r++)
        limits[r] = from_owner(own.limit, r);
    };
    sweep<S>(in, row, tiles, take, round);
    thin_lists<S>(in, lists, warp_lists, length, length > own.kept, needed, 0, own);
  }

  const bool is_left = item < hunt.count && own.limit == -INFINITY;
  const int32_t place = reserve(lists.n_left, is_left);
  if (is_left)
    lists.left[place] = row;
  if (item < hunt.count)
    lists.lengths[item] = is_left ? -1 : length;
  if (threadIdx.x == 0)
    atomicAdd(as_atomic(hunt.knn.examined),
              int64_t{met} * S::centres * min(S::threads, hunt.count - item));
}

template <class S>
__global__ void __launch_bounds__(S::threads, S::blocks)
    sift_kernel(Operands in, Hunt hunt, Shortlists lists, double scale) {
  follow();
  if constexpr (S::compiled)
    sift_block<S>(in, hunt, lists, scale);
  else
    __trap();
}

} // namespace

int64_t sift_wave(const Gpu &gpu, Variant variant) {
  return with_shape(gpu, variant, [&](auto shape) {
    return int64_t{shape.threads} * shape.blocks * gpu.multiprocessors();
  });
}

ck_status sift(const Gpu &gpu, const FilterInput &input, const Hunt &hunt,
               const Shortlists &lists) {
  return with_shape(gpu, input.variant, [&](auto shape) {
    using S = decltype(shape);
    static_assert(sizeof(Block<S::threads>) <= S::threads * shared_bytes_per_row);
    return launch_filter<S>(gpu, input, sift_kernel<S>, ck_ceil_div(hunt.count, S::threads), hunt,
                            lists, input.frame.scale);
  });
}

} // namespace ck
