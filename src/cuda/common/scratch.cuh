// The layout of the scratch memory that a back end keeps between operations, so that a pass
// allocates nothing. It carries no results from one operation to the next.
#ifndef CK_CUDA_COMMON_SCRATCH_CUH
#define CK_CUDA_COMMON_SCRATCH_CUH

#include "core/math/topk.h"

namespace ck {

struct Ambiguous {
  int32_t slot;
  float limit;
};

struct Counts {
  int32_t ambiguous;
  int32_t pairs;
  int32_t overflow;
  int32_t queued;
};

// The lists that one span's search passes from kernel to kernel (search.cu).
struct Lists {
  Counts *counts;
  Counts *next_counts; // cleared for the next search, when the two change places
  Ambiguous *ambiguous;
  ck_pair *pairs;
  int32_t pair_capacity;
  int32_t *overflow;
  uint64_t *min_distance; // the bits of a row's least distance so far, by its place in the span
  ck_pair *partials;
};

// The rows of a span that their bounds leave in doubt, sorted by the position of their centre.
struct Queue {
  struct alignas(8) Entry {
    int32_t number; // a rank among the rows of one centre, or once sorted the slot
    uint32_t groups;
  };
  Entry *ranked; // by place in the span
  Entry *sorted;
};

// One key of a counting sort (sorting.cuh). It has a sector to itself, since atomic additions to
// one sector take turns.
struct alignas(32) Bin {
  int32_t count; // zero between sorts
  int32_t start;
};

// The most rows that `Lists` are made for, which caps their memory.
constexpr int64_t max_batch_rows = 1 << 21;

// The size of Gpu::copies.
constexpr int64_t copy_cells = 1 << 16;

} // namespace ck

#endif
