// Prepares rows and centres for the 8-bit filter.
#ifndef CK_CUDA_FILTER_QUANTISE_CUH
#define CK_CUDA_FILTER_QUANTISE_CUH

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cuda/common/state.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {

// The largest values over all centres. A norm and a residual are divided by their centre's scale.
struct WorstQuantised {
  float scale;
  float norm;
  float residual;
};

// Quantised rows and quantised centres together, as one operation needs them.
struct Int8Input {
  FilterInput filter; // with 8-bit cells
  const Quantised *rows;
  WorstQuantised *worst;
  // The centres in half precision again, but one after the other, which suits reading them by a
  // list.
  uint4 *half_centres;
};

// The most device memory that Int8Rows and the Int8Input for k centres take together.
int64_t quantised_bytes(int64_t rows, int32_t columns, int32_t k);

// Sets rows->int8.
ck_status open_int8_rows(ck_scope *scope, PreparedRows *rows);

// Allocates for all quantised rows, unless that has been done.
ck_status reserve_int8_rows(const PreparedRows &rows);

// Quantises the rows before `end` that have not been yet.
ck_status quantise_rows(const Gpu &gpu, const PreparedRows &rows, int64_t end);

// Quantises the centres of `half` into memory from the scope.
ck_status quantise_centres(ck_scope *scope, const FilterInput &half, const Int8Rows &rows,
                           Int8Input *int8);

} // namespace ck

#endif
