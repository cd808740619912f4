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
  ck_span span;
  Lists lists;
  int32_t *nearest;     // the result of `assign`, or null
  const double *limits; // those of `below`
  ck_pairs found;
};

// Values of `min_distance` above every distance.
constexpr uint64_t no_distance = ~uint64_t{1};
constexpr uint64_t overflowed = ~uint64_t{0};

// The dense kernel's tile, and its blocks for each multiprocessor.
constexpr int dense_rows = 64;
constexpr int dense_blocks = 2;

__device__ inline uint64_t &min_distance_of(const AssignBatch &batch, int32_t slot) {
  return batch.lists.min_distance[slot - batch.span.first];
}

// Sends a row to the dense kernel, once however many threads ask.
__device__ inline void mark_overflow(const AssignBatch &batch, int32_t slot) {
  if (atomicExch(as_atomic(&min_distance_of(batch, slot)), overflowed) != overflowed)
    batch.lists.overflow[atomicAdd(&batch.lists.counts->overflow, 1)] = slot;
}

// Returns whether there was room.
__device__ inline bool store_pair(const AssignBatch &batch, int32_t place, int32_t slot,
                                  int32_t centre) {
  if (place < batch.lists.pair_capacity)
    batch.lists.pairs[place] = ck_pair{slot, centre, 0};
  return place < batch.lists.pair_capacity;
}

// What is known of a centre from its score alone. By step 1 of filter.h its norm is at most
// |x| + sqrt(|x|^2 + 2 score + noise), where the noise adds less than an eighth as long as gamma is
// under 2^-9, as it is for held rows. A centre that was clamped is at least as long as the box.
__device__ inline ck_rounded centre_from_score(const ck_filter &filter, ck_rounded row,
                                               float score) {
  const float norm =
      ck_max_centre_norm(&filter, 1.125F * (ck_sqrt(row.square) + ck_sqrt(row.square + 2 * score)));
  return ck_rounded{norm * norm, norm < box ? ck_max_centre_residual(&filter, norm) : INFINITY};
}

} // namespace ck

#endif
