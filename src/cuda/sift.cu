// The tensor-core stage of a search for neighbours. A query's limit follows its k-th best score so
// far, so almost every tile is dismissed by one comparison a score, and nothing n x n is stored.
#include "neighbours.cuh"
#include "variants.cuh"

namespace ck {
namespace {

// A block marks the samples that it will meet in this many stretches of 2^shift tiles.
constexpr int mark_words = 256;

struct MarkedTiles {
  int32_t first;
  int32_t end;
  const uint32_t *marks;
  int32_t shift;

  // The first tile of the first marked stretch from `stretch` on.
  __device__ int32_t from(int32_t stretch) const {
    uint32_t skip = ~0U << stretch % 32;
    for (int32_t word = stretch / 32; word < mark_words; word++, skip = ~0U)
      if ((marks[word] & skip) != 0)
        return min(end, (32 * word + __ffs(marks[word] & skip) - 1) << shift);
    return end;
  }
  __device__ int32_t after(int32_t tile) const {
    return (tile + 1) >> shift == tile >> shift ? tile + 1 : from((tile >> shift) + 1);
  }
};

// The whole warp marks the stretches of 2^shift positions that overlap `first` to `end`.
__device__ inline void mark(uint32_t *marks, int32_t shift, int64_t first, int64_t end) {
  for (int64_t s = (first >> shift) + lane_index(); first < end && s << shift < end; s += warp_size)
    atomicOr(&marks[s / 32], 1U << s % 32);
}

struct Query {
  ck_rounded rounded;
  float reach;  // an upper bound on the k-th distance, in the frame
  float limit;  // -INFINITY if the query is absent or left to the scan
  int32_t kept; // by the last thinning
};

// What a block knows of its queries, which are sorted by cluster.
template <int Rows> struct Block {
  Query queries[Rows];
  int32_t lengths[Rows];
  int32_t labels[Rows];
  double reaches[Rows]; // from the query's centre to beyond its k-th; negative without a query
  uint32_t marks[mark_words];
  uint32_t met[mark_words];
};

// The first round meets the queries' own clusters and `margin` samples on either side. The second
// meets each other cluster whose ball comes within reach of the centre of any run of queries.
template <int Rows>
__device__ inline void plan(const Hunt &hunt, Block<Rows> &block, bool first_round, int32_t shift,
                            int32_t samples) {
  const ck_quest &quest = hunt.quest;
  const int64_t columns = hunt.matrix.columns;
  const int64_t margin = 2 * quest.k + 64;
  const int warp = threadIdx.x / warp_size;
  __syncthreads();
  for (int word = threadIdx.x; word < mark_words; word += Rows) {
    block.met[word] = first_round ? 0 : block.marks[word];
    block.marks[word] = 0;
  }
  __syncthreads();
  for (int i = 0; i < Rows;) {
    const int32_t home = block.labels[i];
    double reach = -1;
    for (; i < Rows && block.labels[i] == home; i++)
      reach = fmax(reach, block.reaches[i]);
    if (reach >= 0 && first_round && warp == 0)
      mark(block.marks, shift, ck_max(0, quest.starts[home] - margin),
           ck_min(samples, quest.starts[home + 1] + margin));
    if (reach < 0 || first_round)
      continue;
    // A thread tests a cluster; the warp then marks those that pass.
    for (int32_t base = warp * warp_size; base < quest.clusters; base += Rows) {
      const int32_t cluster = min(base + lane_index(), quest.clusters - 1);
      const double *centre = quest.centres + cluster * columns;
      const double *own = quest.centres + home * columns;
      const double bound = reach + ck_radius(&quest, cluster);
      double apart = 0;
      if (bound < INFINITY) {
#pragma unroll 8
        for (int64_t j = 0; j < columns; j++)
          apart += (centre[j] - own[j]) * (centre[j] - own[j]);
      }
      const int32_t first = quest.starts[cluster];
      const int32_t end = quest.starts[cluster + 1];
      for (unsigned near = __ballot_sync(all_lanes, !ck_beyond(apart, bound)); near != 0;
           near &= near - 1)
        mark(block.marks, shift, __shfl_sync(all_lanes, first, __ffs(near) - 1),
             __shfl_sync(all_lanes, end, __ffs(near) - 1));
    }
  }
  __syncthreads();
  for (int word = threadIdx.x; word < mark_words; word += Rows)
    block.marks[word] &= ~block.met[word];
  __syncthreads();
}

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
  const int32_t needed = hunt.quest.k + (hunt.quest.first_query == 0); // a sample finds itself
  Candidate *warp_lists = lists.candidates + int64_t{item - lane_index()} * lists.capacity;
  int32_t *warp_lengths = block.lengths + threadIdx.x - lane_index();
  int32_t &length = block.lengths[threadIdx.x];
  Query &own = block.queries[threadIdx.x];
  own = {in.rounded_rows[row], INFINITY, CK_PADDING_SCORE / 2, 0};
  if (item >= hunt.count || !(own.rounded.residual < INFINITY))
    own.limit = -INFINITY;
  length = 0;
  block.labels[threadIdx.x] = hunt.quest.labels[row];

  MarkedTiles tiles = {0, (in.k + S::centres - 1) / S::centres, block.marks, 0};
  while ((tiles.end - 1) >> tiles.shift >= 32 * mark_words)
    tiles.shift++;
  int32_t met = 0;
#pragma unroll 1
  for (int round = 0; round < 2; round++) {
    block.reaches[threadIdx.x] =
        own.limit > -INFINITY ? sqrt(hunt.quest.offsets[row]) + own.reach / scale : -1;
    plan(hunt, block, round == 0, tiles.shift + __ffs(S::centres) - 1, in.k);
    tiles.first = tiles.from(0);
    float limits[4];
#pragma unroll
    for (int r = 0; r < 4; r++)
      limits[r] = from_owner(own.limit, r);

    sweep<S>(in, row, tiles, [&](const Scores<S> &scores, int32_t tile) {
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
    });
    thin_lists<S>(in, lists, warp_lists, length, length > own.kept, needed, 0, own);
  }

  const bool is_left = item < hunt.count && own.limit == -INFINITY;
  const int32_t place = reserve(lists.n_left, is_left);
  if (is_left)
    lists.left[place] = row;
  if (item < hunt.count)
    lists.lengths[item] = is_left ? -1 : length;
  if (threadIdx.x == 0)
    atomicAdd(as_atomic(hunt.quest.examined),
              int64_t{met} * S::centres * min(S::threads, hunt.count - item));
}

template <class S>
__global__ void __launch_bounds__(S::threads, S::blocks)
    sift_kernel(Operands in, Hunt hunt, Shortlists lists, double scale) {
  if constexpr (S::compiled)
    sift_block<S>(in, hunt, lists, scale);
  else
    __trap();
}

} // namespace

int64_t sift_wave(const Gpu &gpu) {
  return with_shape(gpu, gpu.variant, [&](auto shape) {
    return int64_t{shape.threads} * shape.blocks * gpu.multiprocessors();
  });
}

ck_status sift(const Gpu &gpu, const Hunt &hunt, const Shortlists &lists) {
  return with_shape(gpu, gpu.variant, [&](auto shape) {
    using S = decltype(shape);
    static_assert(sizeof(Block<S::threads>) <= S::threads * shared_bytes_per_row);
    return launch_filter<S>(gpu, sift_kernel<S>, ck_ceil_div(hunt.count, S::threads), hunt, lists,
                            gpu.frame.scale);
  });
}

} // namespace ck
