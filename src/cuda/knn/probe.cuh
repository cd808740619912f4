// Which samples a block of queries meets in each round of the sift.
#ifndef CK_CUDA_KNN_PROBE_CUH
#define CK_CUDA_KNN_PROBE_CUH

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "core/math/knn_args.h"
#include "cuda/common/exact_distance.cuh"
#include "cuda/knn/knn.cuh"

namespace ck {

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

// Up to this many columns, testing a cluster against each query costs less than meeting it.
constexpr int few_columns = 16;

// Queries of one cluster, by their places in the block.
struct Run {
  int32_t first;
  int32_t end;
  int32_t cluster;
  double reach; // the most of theirs
};

// The whole warp asks whether any query of a run reaches a cluster's ball.
template <int Rows>
__device__ inline bool reaches(const Hunt &hunt, const Block<Rows> &block, Run run, int32_t cluster,
                               double scale) {
  const double radius = ck_radius(&hunt.knn, cluster);
  bool any = false;
  for (int i = run.first + lane_index(); i < run.end; i += warp_size) {
    if (block.reaches[i] < 0)
      continue;

    any |= !ck_beyond(
        distance_between(hunt.matrix, hunt.rows[blockIdx.x * Rows + i], centres_of(hunt), cluster),
        block.queries[i].reach / scale + radius);
  }
  return __any_sync(all_lanes, any);
}

// A thread tests a cluster's ball against the run's own; its warp then takes those that pass.
template <int Rows>
__device__ inline void mark_near(const Hunt &hunt, Block<Rows> &block, Run run, int32_t shift,
                                 double scale) {
  const ck_knn_args &knn = hunt.knn;
  const int64_t columns = hunt.matrix.columns;
  for (int32_t own = threadIdx.x; own - lane_index() < knn.clusters; own += Rows) {
    const bool passes =
        own < knn.clusters &&
        !ck_beyond(distance_between(centres_of(hunt), own, centres_of(hunt), run.cluster),
                   run.reach + ck_radius(&knn, own));
    const int32_t first = passes ? knn.starts[own] : 0;
    const int32_t end = passes ? knn.starts[own + 1] : 0;
    for (unsigned left = __ballot_sync(all_lanes, passes); left != 0; left &= left - 1) {
      const int lane = __ffs(left) - 1;
      if (columns > few_columns || reaches(hunt, block, run, own - lane_index() + lane, scale))
        mark(block.marks, shift, __shfl_sync(all_lanes, first, lane),
             __shfl_sync(all_lanes, end, lane));
    }
  }
}

// The first round meets the queries' own clusters and `margin` samples on either side. The second
// meets the other clusters that the triangle inequality then leaves.
template <int Rows>
__device__ inline void plan(const Hunt &hunt, Block<Rows> &block, bool first_round, int32_t shift,
                            int32_t samples, double scale) {
  const int64_t margin = 2 * hunt.knn.k + 64;
  __syncthreads();
  for (int word = threadIdx.x; word < mark_words; word += Rows) {
    block.met[word] = first_round ? 0 : block.marks[word];
    block.marks[word] = 0;
  }
  __syncthreads();
  for (Run run = {}; run.end < Rows;) {
    run = Run{run.end, run.end, block.labels[run.end], -1};
    for (; run.end < Rows && block.labels[run.end] == run.cluster; run.end++)
      run.reach = fmax(run.reach, block.reaches[run.end]);
    const int32_t *starts = hunt.knn.starts + run.cluster;
    if (run.reach >= 0 && !first_round)
      mark_near(hunt, block, run, shift, scale);
    else if (run.reach >= 0 && threadIdx.x < warp_size)
      mark(block.marks, shift, ck_max(0, starts[0] - margin), ck_min(samples, starts[1] + margin));
  }
  __syncthreads();
  for (int word = threadIdx.x; word < mark_words; word += Rows)
    block.marks[word] &= ~block.met[word];
  __syncthreads();
}

} // namespace ck

#endif
