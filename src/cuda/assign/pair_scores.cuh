// The previous and rescore stages of an assignment (assign.cuh).
#ifndef CK_CUDA_ASSIGN_PAIR_SCORES_CUH
#define CK_CUDA_ASSIGN_PAIR_SCORES_CUH

#include "core/base/status.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/int8_lists.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/layout.cuh"

namespace ck {

// What scoring a single pair in half precision reads.
struct PairOperands {
  Operands in;
  const uint4 *centres; // Int8Input::half_centres
  bool wide_rows;
};

// Fills lists.previous_centres. `labels` has an earlier label for each row of the matrix, which may
// be k or more.
ck_status score_previous_centres(const Gpu &gpu, const PairOperands &operands,
                                 const AssignBatch &batch, const Int8Lists &lists,
                                 const int32_t *labels);

// Labels the undecided rows that have one survivor, and lists the survivors of the others as pairs.
ck_status rescore(const Gpu &gpu, const PairOperands &operands, const AssignBatch &batch,
                  const Int8Lists &lists);

} // namespace ck

#endif
