// The tile sizes of the filter's kernels, which depend on the number of columns and on the GPU's
// shared memory. tools/occupancy checks them for each architecture.
#ifndef CK_CUDA_FILTER_TILE_CONFIG_CUH
#define CK_CUDA_FILTER_TILE_CONFIG_CUH

#include "cuda/common/warp.cuh"
#include "cuda/filter/mma.cuh"

namespace ck {

// A multiprocessor needs at least this many warps, so that some run mma instructions while others
// look through their scores or wait for memory.
constexpr int min_resident_warps = 8;

// A block multiplies `threads` rows by one tile of `centres` centres at a time. A warp has `steps`
// steps of its rows in registers, and a stage of the pipeline has `stage_steps` steps of one tile.
// Memory is counted in pieces of 16 bytes, which is what a thread loads at once.
template <int Steps, int Centres, int Warps, int Blocks, int Stages, bool Wide, bool Wgmma,
          int StageSteps = Steps>
struct TileConfig {
  static_assert(StageSteps == Steps || (!Wide && !Wgmma && StageSteps % 2 == 0));
  static constexpr int steps = Steps;
  static constexpr int stage_steps = StageSteps;
  static constexpr int centres = Centres;
  static constexpr int threads = Warps * warp_size; // also the rows of a block
  static constexpr int blocks = Blocks;             // that fit a multiprocessor's registers
  // For __launch_bounds__. Turing's shared memory holds only two blocks of more than one step, so
  // each can have more registers.
  static constexpr int min_blocks = compiles_turing && Steps > 1 && Blocks > 2 ? 2 : Blocks;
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
  static constexpr int stage_pairs = (StageSteps + 1) / 2;
  // The pairs of steps that every row has, and that need no test. Rows get the narrowest
  // configuration that holds them, so they fill more than half of it.
  static constexpr int min_pairs = Wide || Steps <= 4 ? 1 : Steps / 4 + 1;
  static constexpr int step_pieces = 2 * Centres;
  static constexpr int bias_pieces = Centres / 2;
  static constexpr int bias_offset = StageSteps * step_pieces;
  static constexpr int stage_pieces = bias_offset + bias_pieces;
  static constexpr size_t pipeline_bytes =
      Stages * (stage_pieces * sizeof(uint4) + (Wgmma ? 2 * sizeof(uint64_t) : 0));
};

// Rows of up to 256 columns are read once, and stay in registers. Tiles of only 64 centres leave
// enough registers for that, or for more blocks on a multiprocessor, so that one block's mma
// instructions run while another looks through its scores.
using RegisterRows1 = TileConfig<1, 64, 4, 4, 3, false, false>;
template <bool Wgmma> using RegisterRows4 = TileConfig<4, 64, 4, 3, 3 + Wgmma, false, Wgmma>;
template <bool Wgmma> using RegisterRows8 = TileConfig<8, 64, 4, 3, 3, false, Wgmma>;
template <bool Wgmma> using RegisterRows16 = TileConfig<16, 64, 4, 2, 2 + Wgmma, false, Wgmma>;
// With 64 or 100 KB of shared memory, a multiprocessor holds at most one block of those last two.
// These pass a tile through the pipeline four steps at a time. A block then takes 32 KB, at
// the price of a barrier for each stage.
using ShortStages8 = TileConfig<8, 64, 4, 3, 3, false, false, 4>;
using ShortStages16 = TileConfig<16, 64, 4, 2, 3, false, false, 4>;
// Wider rows are read again for every tile, so the tile is as large as the registers allow, to
// reduce the traffic to the L2 cache. With mma.sync this needs under 64 KB of shared memory, which
// every supported GPU has.
template <bool Wgmma> using WideRows = TileConfig<4, 128, 8, 1, 3 + 2 * Wgmma, true, Wgmma>;

} // namespace ck

#endif
