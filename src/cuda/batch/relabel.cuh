// Gives a block's rows their nearest centres as labels, and moves those that change between the
// sums.
#ifndef CK_CUDA_BATCH_RELABEL_CUH
#define CK_CUDA_BATCH_RELABEL_CUH

#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/math/problem.h"
#include "core/math/team.h"
#include "cuda/batch/rounded.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/update/exact_add.cuh"

namespace ck {

// Lists the rows that join or leave each cluster, sorted by cluster, and returns the number of
// terms.
__device__ inline int32_t list_terms(const ck_problem &problem, RowRange range, Term *terms) {
  __shared__ int32_t places[CK_MAX_PROBLEM_K];
  const int32_t *nearest = RowScratch(problem).nearest;
  int32_t *labels = in_global(problem.labels);
  CK_TEAM_FOR(c, problem.k) {
    places[c] = 0;
  }
  __syncthreads();
  int32_t moved = 0;
#pragma unroll 4
  for (int32_t row = range.first + threadIdx.x; row < range.end; row += blockDim.x) {
    const int32_t from = labels[row];
    const int32_t to = nearest[row];
    moved += from != to;
    if (from != to)
      atomicAdd(&places[to], 1);
    if (from != to && from >= 0)
      atomicAdd(&places[from], 1);
  }
  __syncthreads();
  int32_t own = 0;
  CK_TEAM_FOR_RUN(c, problem.k) {
    own += places[c];
    if (places[c] > 0)
      problem.stale[c] = 1;
  }
  auto place = static_cast<int32_t>(ck_team_sum_before(own));
  CK_TEAM_FOR_RUN(c, problem.k) {
    place += places[c];
    places[c] = place;
  }
  __syncthreads();
  const int32_t count = places[problem.k - 1];
  __syncthreads();
  for (int32_t row = range.first + threadIdx.x, left = moved; left > 0; row += blockDim.x) {
    const int32_t from = labels[row];
    const int32_t to = nearest[row];
    if (from == to)
      continue;
    left--;
    labels[row] = to;
    terms[atomicSub(&places[to], 1) - 1] = Term{static_cast<uint32_t>(row), 2U * to};
    if (from >= 0)
      terms[atomicSub(&places[from], 1) - 1] = Term{static_cast<uint32_t>(row), 2U * from + 1};
  }
  moved = warp_sum(moved);
  if (lane_index() == 0)
    ck_count_moved_rows(&problem, moved);
  __syncthreads();
  return count;
}

// The columns of weights have segments of their own, so that the others fill the block evenly.
template <bool Weighted>
static __device__ __noinline__ void add_listed(const ck_problem &problem, const Term *terms,
                                               int32_t count) {
  const ck_update_args update = {
      ck_doubles(problem.set.cells, problem.set.rows, problem.set.columns), problem.set.weights,
      nullptr, nullptr};
  const ck_cluster_sums sums = problem.sums;
  const int32_t threads = blockDim.x;
  for (int32_t first_column = 0; first_column <= sums.columns; first_column += sums.columns) {
    const int32_t columns = first_column == 0 ? sums.columns : 1 + Weighted;
    const int32_t segments = max(1, threads / columns);
    const int32_t segment = max(8, (count + segments - 1) / segments);
    for (int32_t item = threadIdx.x; item < segments * columns; item += threads) {
      const int32_t first = item / columns * segment;
      if (first < count)
        add_column<false, Weighted>(
            update, sums, in_global(sums.cells), [&](int32_t i) { return in_global(terms)[i]; },
            first, min(count, first + segment), first_column + item % columns);
    }
  }
}

static __device__ __noinline__ void relabel_rows(const ck_problem &problem, RowRange range) {
  Term *terms = reinterpret_cast<Term *>(RowScratch(problem).lists + range.first);
  const int32_t count = list_terms(problem, range, terms);
  if (problem.set.weights == nullptr)
    add_listed<false>(problem, terms, count);
  else
    add_listed<true>(problem, terms, count);
}

} // namespace ck

#endif
