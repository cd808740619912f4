// The tile sizes of the filter's kernels, which depend on the number of columns.
#ifndef CK_CUDA_FILTER_TILE_CONFIG_CUH
#define CK_CUDA_FILTER_TILE_CONFIG_CUH

#include "cuda/common/warp.cuh"
#include "cuda/filter/mma.cuh"

namespace ck {

// A block multiplies `threads` rows by one tile of `centres` centres at a time. A warp has `steps`
// steps of its rows in registers, and a stage of the pipeline has as many steps of one tile. Memory
// is counted in pieces of 16 bytes, which is what a thread loads at once.
template <int Steps, int Centres, int Warps, int Blocks, int Stages, bool Wide, bool Wgmma>
struct TileConfig {
  static constexpr int steps = Steps;
  static constexpr int centres = Centres;
  static constexpr int threads = Warps * warp_size; // also the rows of a block
  static constexpr int blocks = Blocks;             // that fit a multiprocessor's registers
  static constexpr int stages = Stages;
  static constexpr bool wide_rows = Wide;
  static constexpr bool wgmma = Wgmma;
  // False while nvcc compiles for an architecture without wgmma. The kernel is then only a trap,
  // which the host never launches.
  static constexpr bool compiled = !Wgmma || compiles_wgmma;
  // The stages that are fetched ahead. With wide rows a wgmma may still be reading one stage when
  // the next begins, which leaves one stage fewer.
  static constexpr int prefetched = Stages - (Wide && Wgmma ? 2 : 1);
  static constexpr int pairs = (Steps + 1) / 2;
  // The pairs of steps that every row has, and that need no test. Rows get the narrowest
  // configuration that holds them, so they fill more than half of it.
  static constexpr int min_pairs = Wide || Steps <= 4 ? 1 : Steps / 4 + 1;
  static constexpr int step_pieces = 2 * Centres;
  static constexpr int bias_pieces = Centres / 2;
  static constexpr int bias_offset = Steps * step_pieces;
  static constexpr int stage_pieces = bias_offset + bias_pieces;
  static constexpr size_t pipeline_bytes =
      Stages * (stage_pieces * sizeof(uint4) + 2 * sizeof(uint64_t));
};

// Rows of up to 256 columns are read once, and stay in registers. Tiles of only 64 centres leave
// enough registers for that, or for more blocks on a multiprocessor, so that one block's mma
// instructions run while another looks through its scores.
using RegisterRows1 = TileConfig<1, 64, 4, 4, 3, false, false>;
template <bool Wgmma> using RegisterRows4 = TileConfig<4, 64, 4, 3, 3 + Wgmma, false, Wgmma>;
template <bool Wgmma> using RegisterRows8 = TileConfig<8, 64, 4, 3, 3, false, Wgmma>;
template <bool Wgmma> using RegisterRows16 = TileConfig<16, 64, 4, 2, 2 + Wgmma, false, Wgmma>;
// Wider rows are read again for every tile, so the tile is as large as the registers allow, to
// reduce the traffic to the L2 cache. With mma.sync this needs under 64 KB of shared memory, which
// every supported GPU has.
template <bool Wgmma> using WideRows = TileConfig<4, 128, 8, 1, 3 + 2 * Wgmma, true, Wgmma>;

} // namespace ck

#endif
