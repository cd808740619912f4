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

// The switch has no default, so that the compiler warns of a missing case.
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
  case Variant::short_stages_8:
    return use(ShortStages8{});
  case Variant::short_stages_16:
    return use(ShortStages16{});
  case Variant::wide_rows:
    return use(WideRows<Wgmma>{});
  }
  __builtin_unreachable();
}

// Calls `use` with an empty object, whose type is the variant's TileConfig.
template <class Use> auto with_config(const Gpu &gpu, Variant variant, Use use) {
  return gpu.wgmma ? with_config<true>(variant, use) : with_config<false>(variant, use);
}

// The most static shared memory that a filter kernel may declare for each row, beside the pipeline.
constexpr size_t shared_bytes_per_row = 52;

template <class Config>
constexpr size_t block_bytes = Config::pipeline_bytes + (shared_bytes_per_row * Config::threads);

// The blocks of a filter kernel that a multiprocessor holds.
inline int resident_blocks(const Gpu &gpu, Variant variant) {
  return with_config(gpu, variant, [&](auto config) {
    return gpu.shared_memory.blocks(block_bytes<decltype(config)>, config.blocks);
  });
}

// The narrowest variant that holds `steps` steps of a row in registers. It has short stages if that
// fits more blocks on a multiprocessor.
inline Variant choose_variant(const Gpu &gpu, int32_t steps) {
  const auto fuller = [&](Variant usual, Variant other) {
    return resident_blocks(gpu, other) > resident_blocks(gpu, usual) ? other : usual;
  };
  for (Variant variant : {Variant::register_rows_1, Variant::register_rows_4,
                          fuller(Variant::register_rows_8, Variant::short_stages_8),
                          fuller(Variant::register_rows_16, Variant::short_stages_16)})
    if (!gpu.force_wide_rows &&
        steps <= with_config(gpu, variant, [](auto config) { return config.steps; }))
      return variant;
  return Variant::wide_rows;
}

inline int32_t tile_centres_of(const Gpu &gpu, Variant variant) {
  return with_config(gpu, variant, [](auto config) { return config.centres; });
}

// The terms (common/rates.cuh) of one block's rows and one tile.
template <class Config> double tile_terms(int32_t columns) {
  return 1.0 * Config::threads * Config::centres * ck_round_up(columns, 32);
}

// The rows that the whole GPU filters at one time.
inline int64_t wave_rows(const Gpu &gpu, Variant variant) {
  const int64_t threads = with_config(gpu, variant, [](auto config) { return config.threads; });
  return threads * resident_blocks(gpu, variant) * gpu.multiprocessors();
}

template <class Config, class Kernel, class... Arguments>
ck_status launch_filter(const Gpu &gpu, const FilterInput &input, Kernel kernel, int64_t blocks,
                        Arguments... arguments) {
  constexpr size_t granted_by_default = 48 << 10;
  if (granted_by_default < block_bytes<Config>)
    CK_TRY(allow_shared(gpu, kernel, Config::pipeline_bytes));
  return launch_dependent(gpu, kernel, Grid{blocks, Config::threads, Config::pipeline_bytes},
                          input.operands, arguments...);
}

} // namespace ck

#endif
