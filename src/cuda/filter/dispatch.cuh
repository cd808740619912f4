// Chooses a tile configuration for the rows at run time, and launches a filter kernel with it.
#ifndef CK_CUDA_FILTER_DISPATCH_CUH
#define CK_CUDA_FILTER_DISPATCH_CUH

#include "core/base/status.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/filter/tile_config.cuh"

#include <initializer_list>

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

// Calls `use` with an empty object, whose type is the variant's TileConfig.
template <class Use> auto with_config(const Gpu &gpu, Variant variant, Use use) {
  return gpu.wgmma ? with_config<true>(variant, use) : with_config<false>(variant, use);
}

// The most static shared memory that a filter kernel may declare for each row, beside the pipeline.
constexpr size_t shared_bytes_per_row = 52;

// The narrowest variant that holds `steps` steps of a row in registers and fits in shared memory.
inline Variant choose_variant(const Gpu &gpu, int32_t steps) {
  const auto fits = [&](auto config) {
    using Config = decltype(config);
    const auto bytes =
        static_cast<int64_t>(Config::pipeline_bytes + Config::threads * shared_bytes_per_row);
    return steps <= Config::steps && bytes <= gpu.shared_bytes;
  };
  Variant chosen = Variant::wide_rows;
  for (Variant variant : {Variant::register_rows_16, Variant::register_rows_8,
                          Variant::register_rows_4, Variant::register_rows_1})
    if (!gpu.force_wide_rows && with_config(gpu, variant, fits))
      chosen = variant;
  return chosen;
}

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
