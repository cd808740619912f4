// The shapes of the filter's kernels.
#ifndef CK_CUDA_FILTER_TILE_CONFIG_CUH
#define CK_CUDA_FILTER_TILE_CONFIG_CUH

#include "cuda/common/warp.cuh"
#include "cuda/filter/mma.cuh"

namespace ck {

// A warp holds `steps` steps of its rows, and a stage holds as many of one tile of centres.
template <int Steps, int Centres, int Warps, int Blocks, int Stages, bool Wide, bool Wgmma>
struct TileConfig {
  static constexpr int steps = Steps;
  static constexpr int centres = Centres;
  static constexpr int threads = Warps * warp_size; // and rows in a block
  static constexpr int blocks = Blocks;             // that a multiprocessor's registers hold
  static constexpr int stages = Stages;
  static constexpr bool wide_rows = Wide;
  static constexpr bool wgmma = Wgmma;
  static constexpr bool compiled = !Wgmma || compiles_wgmma; // in this pass of the compiler
  // A streamed wgmma may still be reading one stage while the next is begun.
  static constexpr int prefetched = Stages - (Wide && Wgmma ? 2 : 1);
  static constexpr int pairs = (Steps + 1) / 2;
  // Rows go to the narrowest shape that holds them, so they fill more than half of it.
  static constexpr int min_pairs = Wide || Steps <= 4 ? 1 : Steps / 4 + 1;
  static constexpr int step_pieces = 2 * Centres; // of 16 bytes
  static constexpr int bias_pieces = Centres / 2;
  static constexpr int bias_offset = Steps * step_pieces;
  static constexpr int stage_pieces = bias_offset + bias_pieces;
  static constexpr size_t pipeline_bytes =
      Stages * (stage_pieces * sizeof(uint4) + 2 * sizeof(uint64_t));
};

// Held rows are read once. Tiles of 64 centres leave the registers for them, or for more blocks,
// whose products then hide each other's minima.
using RegisterRows1 = TileConfig<1, 64, 4, 4, 3, false, false>;
template <bool Wgmma> using RegisterRows4 = TileConfig<4, 64, 4, 3, 3 + Wgmma, false, Wgmma>;
template <bool Wgmma> using RegisterRows8 = TileConfig<8, 64, 4, 3, 3, false, Wgmma>;
template <bool Wgmma> using RegisterRows16 = TileConfig<16, 64, 4, 2, 2 + Wgmma, false, Wgmma>;
// Streamed rows are read again for every tile, so the tile is as large as registers allow, to spare
// the second-level cache. With mma.sync it needs under 64 KB of shared memory, which every card
// has.
template <bool Wgmma> using WideRows = TileConfig<4, 128, 8, 1, 3 + 2 * Wgmma, true, Wgmma>;

} // namespace ck

#endif
