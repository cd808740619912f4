// Launches a filter kernel in the shape that was chosen for the rows.
#ifndef CK_CUDA_FILTER_DISPATCH_CUH
#define CK_CUDA_FILTER_DISPATCH_CUH

#include "core/base/status.h"
#include "cuda/assign/assign.cuh"
#include "cuda/filter/mainloop.cuh"

namespace ck {

template <bool Wgmma, class Use> auto with_shape(Variant variant, Use use) {
  switch (variant) {
  case Variant::held_1:
    return use(Held1{});
  case Variant::held_4:
    return use(Held4<Wgmma>{});
  case Variant::held_8:
    return use(Held8<Wgmma>{});
  case Variant::held_16:
    return use(Held16<Wgmma>{});
  default:
    return use(Streamed<Wgmma>{});
  }
}

// Calls `use` with a value of the variant's shape.
template <class Use> auto with_shape(const Gpu &gpu, Variant variant, Use use) {
  return gpu.wgmma ? with_shape<true>(variant, use) : with_shape<false>(variant, use);
}

// The most shared memory that a filter kernel declares beside the ring, for each row.
constexpr size_t shared_bytes_per_row = 52;

template <class S, class Kernel, class... Arguments>
ck_status launch_filter(const Gpu &gpu, const FilterInput &input, Kernel kernel, int64_t blocks,
                        Arguments... arguments) {
  if (S::ring_bytes + S::threads * shared_bytes_per_row > 48 << 10)
    CK_TRY(allow_shared(gpu, kernel, S::ring_bytes));
  return chain(gpu, kernel, Grid{blocks, S::threads, S::ring_bytes}, input.operands, arguments...);
}

} // namespace ck

#endif
