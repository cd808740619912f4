// Launches a filter kernel in the shape that was chosen for the rows.
#ifndef CK_CUDA_FILTER_DISPATCH_CUH
#define CK_CUDA_FILTER_DISPATCH_CUH

#include "core/base/status.h"
#include "cuda/assign/assign.cuh"
#include "cuda/filter/mainloop.cuh"

namespace ck {

template <bool Wgmma, class Use> auto with_config(Variant variant, Use use) {
  switch (variant) {
  case Variant::register_rows_1:
    return use(RegisterRows1{});
  case Variant::register_rows_4:
    return use(RegisterRows4<Wgmma>{});
  case Variant::register_rows_8:
    return use(RegisterRows8<Wgmma>{});
  case Variant::register_rows_16:
    return use(RegisterRows16<Wgmma>{});
  default:
    return use(WideRows<Wgmma>{});
  }
}

// Calls `use` with a value of the variant's shape.
template <class Use> auto with_config(const Gpu &gpu, Variant variant, Use use) {
  return gpu.wgmma ? with_config<true>(variant, use) : with_config<false>(variant, use);
}

// The most shared memory that a filter kernel declares beside the ring, for each row.
constexpr size_t shared_bytes_per_row = 52;

template <class Config, class Kernel, class... Arguments>
ck_status launch_filter(const Gpu &gpu, const FilterInput &input, Kernel kernel, int64_t blocks,
                        Arguments... arguments) {
  if (Config::pipeline_bytes + Config::threads * shared_bytes_per_row > 48 << 10)
    CK_TRY(allow_shared(gpu, kernel, Config::pipeline_bytes));
  return launch_dependent(gpu, kernel, Grid{blocks, Config::threads, Config::pipeline_bytes},
                          input.operands, arguments...);
}

} // namespace ck

#endif
