// What the 8-bit stages of an assignment (assign.cuh) pass to each other.
#ifndef CK_CUDA_ASSIGN_INT8_LISTS_CUH
#define CK_CUDA_ASSIGN_INT8_LISTS_CUH

#include "core/base/base.h"

namespace ck {

// A row with more candidates than this is queued for the top2 kernel.
constexpr int max_candidates = 32;

// A row's previous centre is the centre that was nearest to it in an earlier pass. Any centre would
// give the same result, but a near one gives a low limit.
struct alignas(16) PreviousCentre {
  int32_t position;
  float score; // in half precision
  float limit; // on the score of any centre that is as near; -infinity if there is no such limit
  int32_t candidates; // the other centres that the 8-bit filter does not rule out
};

// An item is a row's place in the batch.
struct Int8Lists {
  PreviousCentre *previous_centres; // by item
  int32_t *candidates;              // max_candidates positions for each item
  int32_t *undecided;               // the items that have any; Counts::undecided is their number

  static constexpr size_t row_bytes =
      sizeof(PreviousCentre) + (max_candidates + 1) * sizeof(int32_t);
};

} // namespace ck

#endif
