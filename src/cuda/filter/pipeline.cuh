// The multistage pipeline that copies a block's centres to shared memory ahead of their use. A
// stage holds one chunk of a tile: up to Config::stage_steps of its steps, and its biases.
#ifndef CK_CUDA_FILTER_PIPELINE_CUH
#define CK_CUDA_FILTER_PIPELINE_CUH

#include "cuda/filter/layout.cuh"
#include "cuda/filter/mma.cuh"

namespace ck {

// Goes through the chunks of each tile. For wide rows it goes forwards for one tile and backwards
// for the next, so that the columns that were read last are read again while they are in cache.
template <class Config> struct Chunks {
  int32_t at = 0;
  int32_t direction = 1;

  // Returns whether that was the tile's last chunk.
  __device__ bool advance(int32_t steps) {
    if constexpr (!Config::wide_rows) {
      at = Config::stage_steps < Config::steps && (at + 1) * Config::stage_steps < steps ? at + 1
                                                                                         : 0;
      return at == 0;
    } else {
      const int32_t next = at + direction;
      const bool last = next < 0 || next * Config::stage_steps >= steps;
      direction = last ? -direction : direction;
      at = last ? at : next;
      return last;
    }
  }
};

// Every thread of the block must make the same calls. `set` chooses one of two sets of barriers,
// because compute-sanitizer's racecheck loses track of a barrier that is initialised a second time.
template <class Config, class Tiles> class Pipeline {
public:
  __device__ Pipeline(const Operands &in, const Tiles &tiles, int set)
      : in(in), tiles(tiles), set(set), tile(tiles.first) {
    if constexpr (Config::wgmma) {
      if (threadIdx.x == 0) {
        for (int i = 0; i < Config::stages; i++)
          bulk::init(barrier(i));
        fence_async_proxy();
      }
    }
#pragma unroll
    for (int i = 0; i < Config::prefetched; i++)
      fetch(i);
  }

  // Waits for the next stage and returns it, after starting a copy into the oldest. By now the
  // block must have finished with the stage that is overwritten: see Config::prefetched.
  __device__ const uint4 *next() {
    if constexpr (!Config::wgmma)
      cp_async_wait<Config::prefetched - 1>();
    __syncthreads();
    fetch(stage + Config::prefetched -
          (stage + Config::prefetched < Config::stages ? 0 : Config::stages));
    if constexpr (Config::wgmma)
      bulk::wait(barrier(stage), parity);
    const uint4 *ready = memory(stage);
    parity ^= stage == Config::stages - 1;
    stage = stage == Config::stages - 1 ? 0 : stage + 1;
    return ready;
  }

  // After this the block may start another pipeline in the same shared memory.
  __device__ void close() {
    __syncthreads();
    if constexpr (Config::wgmma)
      for (int i = 0; threadIdx.x == 0 && i < Config::stages; i++)
        bulk::invalidate(barrier(i));
  }

private:
  static __device__ uint4 *memory(int index) {
    extern __shared__ __align__(128) uint4 stages[];
    return stages + index * Config::stage_pieces;
  }

  __device__ uint64_t *barrier(int index) const {
    return reinterpret_cast<uint64_t *>(memory(Config::stages)) + set * Config::stages + index;
  }

  __device__ void fetch(int index) {
    if (tile < tiles.end && (!Config::wgmma || threadIdx.x == 0)) {
      fill(index);
      if (chunks.advance(in.steps))
        tile = tiles.after(tile);
    }
    if constexpr (!Config::wgmma)
      cp_async_commit();
  }

  __device__ void fill(int index) const {
    const int32_t step = chunks.at * Config::stage_steps;
    const int32_t pieces = min(Config::stage_steps, in.steps - step) * Config::step_pieces;
    const uint4 *cells = reinterpret_cast<const uint4 *>(in.tiles) +
                         (int64_t{tile} * in.steps + step) * Config::step_pieces;
    const uint4 *biases =
        reinterpret_cast<const uint4 *>(in.biases) + int64_t{tile} * Config::bias_pieces;
    uint4 *to = memory(index);
    if constexpr (Config::wgmma) {
      bulk::expect_bytes(barrier(index), pieces + Config::bias_pieces);
      bulk::copy(to, cells, pieces, barrier(index));
      bulk::copy(to + Config::bias_offset, biases, Config::bias_pieces, barrier(index));
    } else {
#pragma unroll
      for (int i = 0; i < Config::bias_offset; i += Config::threads)
        if (i < pieces)
          cp_async(to + threadIdx.x + i, cells + threadIdx.x + i);
      if (threadIdx.x < Config::bias_pieces)
        cp_async(to + Config::bias_offset + threadIdx.x, biases + threadIdx.x);
    }
  }

  const Operands &in;
  const Tiles &tiles;
  const int set;
  int32_t tile; // the next to fetch
  Chunks<Config> chunks;
  int stage = 0;
  uint32_t parity = 0;
};

} // namespace ck

#endif
