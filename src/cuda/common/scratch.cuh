// The layout of the scratch memory that a back end keeps between operations, so that a pass
// allocates nothing. It carries no results from one operation to the next.
#ifndef CK_CUDA_COMMON_SCRATCH_CUH
#define CK_CUDA_COMMON_SCRATCH_CUH

#include "core/math/topk.h"

namespace ck {

// A row that may have more survivors than the top2 kernel could name, and the highest score that a
// survivor can have.
struct Ambiguous {
  int32_t slot;
  float limit;
};

// The lengths of the lists and of the queue.
struct Counts {
  int32_t ambiguous;
  int32_t pairs;
  int32_t overflow;
  int32_t queued;
  int32_t undecided; // this and the next are for assign/int8_lists.cuh
  int32_t candidates;
};

// What passes from kernel to kernel while one batch of rows is labelled (assign/assign.cuh).
struct Lists {
  Counts *counts;
  Counts *next_counts; // zeroed during this batch, and swapped with `counts` for the next
  Ambiguous *ambiguous;
  ck_pair *pairs;
  int32_t pair_capacity;
  int32_t *overflow;      // the slots of the rows for the dense kernel
  uint64_t *min_distance; // for each row of the batch, the bits of its smallest distance so far
  ck_pair *partials;      // the dense kernel's results, where its blocks split the centres
};

// The rows of a batch that the top2 kernel must label. They are those whose label the Yinyang
// bounds cannot confirm, sorted by the position of their centre, or those that the 8-bit filter
// gives up.
struct Queue {
  int32_t *slots;
  // With bounds, these have an element for each row of the batch.
  uint64_t *groups; // a bit for each group of centres that the row must examine
  int32_t *ranks;   // among the queued rows with the same key; -1 if the row is not queued
};

// One key of a counting sort (counting_sort.cuh). It fills a 32-byte sector of memory, since atomic
// additions to one sector are serialised.
struct alignas(32) Bin {
  int32_t count; // zero between sorts
  int32_t start;
};

// The most rows in a batch, which caps the memory of the lists.
constexpr int64_t max_batch_rows = 1 << 21;

// The number of limbs in Gpu::copies.
constexpr int64_t copy_cells = 1 << 16;

} // namespace ck

#endif
