// The steps on candidates that the search's two filter kernels share: a query's first limit, the
// epilogues that list survivors, and the compaction of a list.
#ifndef CK_CUDA_KNN_CANDIDATES_CUH
#define CK_CUDA_KNN_CANDIDATES_CUH

#include "core/math/dot_bound.h"
#include "core/math/error_bound.h"
#include "core/math/knn_args.h"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mainloop.cuh"
#include "cuda/knn/batch.cuh"

namespace ck {

struct Query {
  ck_rounded rounded;
  float radius; // in the frame: an upper bound on the k-th distance, or the search's own radius
  float limit;  // on the score; -INFINITY if there is no query, or it has overflowed
  int32_t kept; // the candidates that the last compaction left
};

// A query that half precision cannot hold overflows at once. In a radius search it has every sample
// for a candidate instead.
__device__ inline Query first_state(const Operands &in, const KnnBatch &batch, int32_t item) {
  const ck_knn_args &knn = batch.knn;
  Query query = {in.rounded_rows[batch.row(item)], INFINITY, CK_PADDING_SCORE / 2, 0};
  if (knn.k == 0) {
    const ck_filter filter = filter_of(in);
    query.radius = knn.dot ? INFINITY : ck_framed_distance(knn.cutoff, knn.scale);
    query.limit = fminf(query.limit, ck_search_limit(&knn, &filter, query.rounded, knn.cutoff));
  }
  if (item >= batch.count() || (knn.k > 0 && !(query.rounded.residual < INFINITY)))
    query.limit = -INFINITY;
  return query;
}

// For a value that all lanes have. It proves that to the compiler, as in mainloop().
__device__ inline int32_t uniform(int32_t value) {
  return __shfl_sync(full_mask, value, 0);
}

// The limits of the four rows whose scores a thread sees, and which of them have survivors.
struct Limits {
  float of[4];
  bool hits[4];

  __device__ void set(float own) {
#pragma unroll
    for (int r = 0; r < 4; r++)
      of[r] = from_owner(own, r);
  }
  template <class Config> __device__ bool test(const Scores<Config> &scores) {
    hits[0] = hits[1] = hits[2] = hits[3] = false;
#pragma unroll
    for (int i = 0; i < 4 * Scores<Config>::per_row; i++)
      hits[i % 4] |= scores.at(i % 4, i / 4) <= of[i % 4];
    return hits[0] | hits[1] | hits[2] | hits[3];
  }
};

// Appends a tile's survivors to the lists of the warp's 32 queries. Those that do not fit are only
// counted.
template <class Config>
__device__ inline void append_candidates(const Scores<Config> &scores, int32_t tile,
                                         const Limits &limits, Candidate *warp_lists,
                                         int32_t *warp_lengths, int32_t capacity) {
#pragma unroll
  for (int r = 0; r < 4; r++) {
    if (!limits.hits[r])
      continue;
    int count = 0;
#pragma unroll
    for (int i = 0; i < Scores<Config>::per_row; i++)
      count += scores.at(r, i) <= limits.of[r];
    const int owner = lane_index() / 4 + 8 * r;
    const int32_t place = atomicAdd(&warp_lengths[owner], count);
    if (place > capacity - count)
      continue;
    Candidate *next = warp_lists + owner * capacity + place;
#pragma unroll
    for (int i = 0; i < Scores<Config>::per_row; i++)
      if (scores.at(r, i) <= limits.of[r])
        *next++ = Candidate{scores.at(r, i), Scores<Config>::position(tile, i)};
  }
}

// The same for the one list of a radius search. The whole warp calls it, each lane with its own
// item.
template <class Config>
__device__ inline void append_pairs(const Scores<Config> &scores, int32_t tile,
                                    const Limits &limits, int32_t own_item, const KnnBatch &batch,
                                    CandidatePair *pairs) {
  uint32_t survivors[4];
  int count = 0;
#pragma unroll
  for (int r = 0; r < 4; r++) {
    survivors[r] = scores.within(r, limits.of[r]);
    count += __popc(survivors[r]);
  }
  auto place = static_cast<int64_t>(warp_reserve(&batch.counts->pairs, count));
  const bool fits = place + count <= batch.knn.found.capacity;
#pragma unroll
  for (int r = 0; r < 4; r++) {
    const int32_t item = from_owner(own_item, r);
    for (uint32_t left = fits ? survivors[r] : 0; left != 0; left &= left - 1)
      pairs[place++] = CandidatePair{item, Scores<Config>::position(tile, __ffs(left) - 1)};
  }
}

__device__ inline int32_t count_up_to(const Candidate *list, int32_t length, float score) {
  int32_t count = 0;
#pragma unroll 4
  for (int32_t i = lane_index(); i < length; i += warp_size)
    count += list[i].score <= score;
  return warp_sum(count);
}

// The warp bisects for a score that at least `needed` candidates are at or below, and at most
// `spare` more than that unless they tie.
__device__ inline float kth_score(const Candidate *list, int32_t length, int32_t needed,
                                  int32_t spare) {
  float low = INFINITY;
  float high = -INFINITY;
#pragma unroll 4
  for (int32_t i = lane_index(); i < length; i += warp_size) {
    low = fminf(low, list[i].score);
    high = fmaxf(high, list[i].score);
  }
  low = -warp_max(-low);
  high = warp_max(high);
  for (int32_t halvings = 0, within = length; halvings < 40 && within > needed + spare;
       halvings++) {
    const float middle = (low + high) / 2;
    if (!(low < middle && middle < high))
      break;
    const int32_t count = count_up_to(list, length, middle);
    (count < needed ? low : high) = middle;
    within = count < needed ? within : count;
  }
  return high;
}

// The whole warp lowers one query's limit, and drops the candidates above it.
__device__ inline Query compact(const Operands &in, bool dot, Candidate *list, int32_t length,
                                int32_t needed, int32_t spare, Query query) {
  const ck_filter filter = filter_of(in);
  const float score = kth_score(list, length, needed, spare);
  float radius = 0;
#pragma unroll 4
  for (int32_t i = lane_index(); !dot && i < length; i += warp_size)
    if (list[i].score <= score)
      radius = fmaxf(radius, ck_upper_bound(&filter, query.rounded,
                                            in.rounded_centres[list[i].position], list[i].score));
  query.radius = fminf(query.radius, warp_max(radius));
  query.limit = fminf(query.limit, dot ? score + 2 * ck_dot_allowance(&filter, query.rounded)
                                       : ck_score_limit(&filter, query.rounded, query.radius));
  query.kept = 0;
  for (int32_t i = lane_index(); i - lane_index() < length; i += warp_size) {
    const Candidate candidate = i < length ? list[i] : Candidate{INFINITY, 0};
    const unsigned staying = __ballot_sync(full_mask, candidate.score <= query.limit);
    __syncwarp();
    if (candidate.score <= query.limit)
      list[query.kept + __popc(staying & ((1U << lane_index()) - 1))] = candidate;
    query.kept += __popc(staying);
  }
  return query;
}

} // namespace ck

#endif
