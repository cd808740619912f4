// What the kernels of an assignment share: their arguments, and how they append to the lists.
// assign.cuh describes the stages.
#ifndef CK_CUDA_ASSIGN_BATCH_CUH
#define CK_CUDA_ASSIGN_BATCH_CUH

#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/topk.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/filter/layout.cuh"

namespace ck {

struct AssignBatch {
  ck_matrix matrix;
  const double *centres;
  int32_t k;
  int32_t pair_cost; // see common/rates.cuh
  ck_span span;
  Lists lists;
  int32_t *nearest;     // the labels, by slot; null in a range search
  const double *limits; // a range search's limits on the distance, by slot
  ck_pairs found;       // a range search's results
};

// Two values of Lists::min_distance whose bits are above those of any distance. The first is for a
// row that awaits its recheck, and the second for a row in the overflow list.
constexpr uint64_t no_distance = ~uint64_t{1};
constexpr uint64_t overflowed = ~uint64_t{0};

// The rows and the centres in a tile of the dense kernel, and its blocks on each multiprocessor.
constexpr int dense_rows = 64;
constexpr int dense_blocks = 2;

__device__ inline uint64_t &min_distance_of(const AssignBatch &batch, int32_t slot) {
  return batch.lists.min_distance[slot - batch.span.first];
}

// Appends a row to the overflow list, only once however many threads call this for it.
__device__ inline void mark_overflow(const AssignBatch &batch, int32_t slot) {
  if (atomicExch(as_atomic(&min_distance_of(batch, slot)), overflowed) != overflowed)
    batch.lists.overflow[atomicAdd(&batch.lists.counts->overflow, 1)] = slot;
}

// Returns whether `place` was within the list of pairs.
__device__ inline bool store_pair(const AssignBatch &batch, int32_t place, int32_t slot,
                                  int32_t centre) {
  if (place < batch.lists.pair_capacity)
    batch.lists.pairs[place] = ck_pair{slot, centre, 0};
  return place < batch.lists.pair_capacity;
}

// Bounds a centre's norm and residual from its score alone, for when its position is unknown. By
// step 1 of core/math/error_bound.h its norm is at most |x| + sqrt(|x|^2 + 2 score + noise). The
// noise adds less than an eighth to that as long as gamma is under 2^-9, as it is for rows that
// stay in registers. A centre that was clamped has a norm of at least `box`, and gets an infinite
// residual.
__device__ inline ck_rounded centre_from_score(const ck_filter &filter, ck_rounded row,
                                               float score) {
  const float norm =
      ck_max_centre_norm(&filter, 1.125F * (ck_sqrt(row.square) + ck_sqrt(row.square + 2 * score)));
  return ck_rounded{norm * norm, norm < box ? ck_max_centre_residual(&filter, norm) : INFINITY};
}

} // namespace ck

#endif
