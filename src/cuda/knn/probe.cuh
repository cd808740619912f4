// Chooses the clusters of samples that a block of the topk_filter kernel probes, and so its tiles.
#ifndef CK_CUDA_KNN_PROBE_CUH
#define CK_CUDA_KNN_PROBE_CUH

#include "core/base/base.h"
#include "core/math/knn_args.h"
#include "cuda/common/exact_distance.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/knn/batch.cuh"
#include "cuda/knn/candidates.cuh"

namespace ck {

// A block marks the tiles to scan in a bitmap of this many words. A bit stands for a segment of
// 2^shift tiles, where `shift` is the smallest for which the bitmap covers all samples.
constexpr int mark_words = 256;

struct MarkedTiles {
  int32_t first;
  int32_t end;
  const uint32_t *marks;
  int32_t shift;

  // The first tile of the first marked segment from `segment` on.
  __device__ int32_t from(int32_t segment) const {
    uint32_t skip = ~0U << segment % 32;
    for (int32_t word = segment / 32; word < mark_words; word++, skip = ~0U)
      if ((marks[word] & skip) != 0)
        return min(end, (32 * word + __ffs(marks[word] & skip) - 1) << shift);
    return end;
  }
  __device__ int32_t after(int32_t tile) const {
    return (tile + 1) >> shift == tile >> shift ? tile + 1 : from((tile >> shift) + 1);
  }
  // As from(), but it passes over `count` marked segments first.
  __device__ int32_t beyond(int32_t segment, int32_t count) const {
    uint32_t skip = ~0U << segment % 32;
    for (int32_t word = segment / 32; word < mark_words; word++, skip = ~0U) {
      uint32_t bits = marks[word] & skip;
      if (__popc(bits) > count) {
        for (; count > 0; count--)
          bits &= bits - 1;
        return min(end, (32 * word + __ffs(bits) - 1) << shift);
      }
      count -= __popc(bits);
    }
    return end;
  }
};

// The whole warp marks the segments that overlap the positions from `first` to before `end`. Here
// `shift` is such that a segment has 2^shift positions.
__device__ inline void mark(uint32_t *marks, int32_t shift, int64_t first, int64_t end) {
  for (int64_t s = (first >> shift) + lane_index(); first < end && s << shift < end; s += warp_size)
    atomicOr(&marks[s / 32], 1U << s % 32);
}

// A block's state in shared memory. Its queries are sorted by cluster.
//
// A query's outer radius is that of a ball around its cluster's centre that holds its
// neighbours. It is negative if there is no query, or if the query has overflowed.
template <int Rows> struct BlockState {
  Query queries[Rows];
  int32_t lengths[Rows];
  int32_t labels[Rows];
  double outer_radii[Rows];
  uint32_t marks[mark_words];
  uint32_t scanned[mark_words]; // the marks of the first round
};

// Queries of one cluster, by their places in the block.
struct Run {
  int32_t first;
  int32_t end;
  int32_t cluster;
  double outer_radius; // the largest of theirs
};

// The whole warp tests whether a cluster's ball overlaps the ball around any query of a run.
template <int Rows>
__device__ inline bool any_query_overlaps(const KnnBatch &batch, const BlockState<Rows> &block,
                                          Run run, int32_t cluster) {
  const double cluster_radius = ck_radius(&batch.knn, cluster);
  bool any = false;
  for (int i = run.first + lane_index(); i < run.end; i += warp_size) {
    if (block.outer_radii[i] < 0)
      continue;
    any |= !ck_beyond(distance_between(batch.queries, batch.row(blockIdx.x * Rows + i),
                                       centres_of(batch), cluster),
                      block.queries[i].radius / batch.knn.scale + cluster_radius);
  }
  return __any_sync(full_mask, any);
}

// Marks the clusters that may hold neighbours of a run's queries. Each thread tests one cluster's
// ball against the run's outer radius, and its warp then handles those that pass together.
template <int Rows>
__device__ inline void mark_near(const KnnBatch &batch, BlockState<Rows> &block, Run run,
                                 int32_t shift) {
  const ck_knn_args &knn = batch.knn;
  const int64_t columns = batch.samples.columns;
  for (int32_t own = threadIdx.x; own - lane_index() < knn.clusters; own += Rows) {
    const bool passes =
        own < knn.clusters &&
        !ck_beyond(distance_between(centres_of(batch), own, centres_of(batch), run.cluster),
                   run.outer_radius + ck_radius(&knn, own));
    const int32_t first = passes ? knn.starts[own] : 0;
    const int32_t end = passes ? knn.starts[own + 1] : 0;
    for (unsigned left = __ballot_sync(full_mask, passes); left != 0; left &= left - 1) {
      const int lane = __ffs(left) - 1;
      if (columns > max_query_test_columns ||
          any_query_overlaps(batch, block, run, own - lane_index() + lane))
        mark(block.marks, shift, __shfl_sync(full_mask, first, lane),
             __shfl_sync(full_mask, end, lane));
    }
  }
}

// Marks the tiles of one round. The first has the queries' own clusters and `margin` samples on
// either side, which gives each query a radius. The second has the other clusters that the triangle
// inequality cannot rule out with those radii. A radius search has only the second.
//
// The first `planned` queries have been dealt with already. In the second round this deals with at
// most `max_runs` more runs. It returns the new number, and the marks are complete if that is Rows.
template <int Rows>
__device__ inline int32_t plan_round(const KnnBatch &batch, BlockState<Rows> &block,
                                     bool first_round, int32_t planned, int32_t max_runs,
                                     int32_t shift) {
  const int64_t margin = 2 * batch.knn.k + 64;
  __syncthreads();
  for (int word = threadIdx.x; planned == 0 && word < mark_words; word += Rows) {
    block.scanned[word] = first_round ? 0 : block.marks[word];
    block.marks[word] = 0;
  }
  __syncthreads();
  for (int32_t runs = 0; planned < Rows && (first_round || runs < max_runs); runs++) {
    Run run = {planned, planned, block.labels[planned], -1};
    for (; run.end < Rows && block.labels[run.end] == run.cluster; run.end++)
      run.outer_radius = fmax(run.outer_radius, block.outer_radii[run.end]);
    planned = run.end;
    const int32_t *starts = batch.knn.starts + run.cluster;
    if (run.outer_radius >= 0 && !first_round)
      mark_near(batch, block, run, shift);
    else if (run.outer_radius >= 0 && threadIdx.x < warp_size)
      mark(block.marks, shift, ck_max(0, starts[0] - margin),
           ck_min(batch.positions, starts[1] + margin));
  }
  __syncthreads();
  for (int word = threadIdx.x; word < mark_words; word += Rows)
    block.marks[word] &= ~block.scanned[word];
  __syncthreads();
  return planned;
}

} // namespace ck

#endif
