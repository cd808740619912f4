// The tile sizes of the kernel for few centres (small_k.cu), and the cases that they suit.
#ifndef CK_CUDA_ASSIGN_SMALL_K_CONFIG_CUH
#define CK_CUDA_ASSIGN_SMALL_K_CONFIG_CUH

#include "core/base/base.h"
#include "cuda/common/exact_distance.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/tile_config.cuh"

namespace ck {

constexpr int small_k_min_centres = 32;
constexpr int small_k_max_centres = 128;
constexpr int small_k_max_centre_bytes = 32 << 10;
constexpr int small_k_static_bytes = 24064; // the shared memory that the kernel itself declares

// The one tile has all centres, padded to a multiple of 16. More scores need more registers, and so
// leave fewer blocks on a multiprocessor. `Steps` is 1, or 2 for any even number of steps.
template <int Steps, int Centres>
using SmallK = TileConfig<Steps, Centres, pair_warps,
                          (Centres > 64) ? 2 : (Steps *Centres > 64 ? 3 : 4), 1, false, false>;

// Calls `use` with an empty object, whose type is the SmallK for k centres of `steps` steps.
template <int Centres = small_k_max_centres, class Use>
auto with_small_k_config(int32_t k, int32_t steps, Use use) {
  if constexpr (Centres > small_k_min_centres)
    if (k <= Centres - 16)
      return with_small_k_config<Centres - 16>(k, steps, use);
  return steps == 1 ? use(SmallK<1, Centres>{}) : use(SmallK<2, Centres>{});
}

// The shared memory for the tile.
template <class Config> size_t small_k_tile_bytes(int32_t steps) {
  return (steps * Config::step_pieces + Config::bias_pieces) * sizeof(uint4);
}

// The blocks that a multiprocessor holds.
template <class Config> int small_k_blocks(SharedMemory shared, int32_t steps) {
  return shared.blocks(small_k_tile_bytes<Config>(steps) + small_k_static_bytes, Config::blocks);
}

// Whether the centres are few and small enough. If they left too few warps on a multiprocessor, the
// chain of kernels would suit better, since it needs less shared memory.
inline bool suits_small_k(SharedMemory shared, int32_t k, int32_t steps) {
  return k <= small_k_max_centres && with_small_k_config(k, steps, [&](auto config) {
           using Config = decltype(config);
           return steps * Config::step_pieces * sizeof(uint4) <= small_k_max_centre_bytes &&
                  small_k_blocks<Config>(shared, steps) * pair_warps >= min_resident_warps;
         });
}

} // namespace ck

#endif
