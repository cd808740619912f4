// The ring of stages in shared memory through which a block's centres pass, a few steps of one tile
// at a time.
#ifndef CK_CUDA_FILTER_PIPELINE_CUH
#define CK_CUDA_FILTER_PIPELINE_CUH

#include "cuda/filter/tile_config.cuh"

namespace ck {

// Walks a tile's chunks of columns, forwards and backwards in turn, so that streamed rows are read
// again while they are still in cache.
template <class S> struct Chunks {
  int32_t at = 0;
  int32_t direction = 1;

  // Returns whether that was the tile's last chunk, which is then the next tile's first.
  __device__ bool advance(int32_t steps) {
    const int32_t next = at + direction;
    const bool last = !S::streamed || next < 0 || next * S::steps >= steps;
    direction = last ? -direction : direction;
    at = last ? at : next;
    return last;
  }
};

// Every thread of the block makes the same calls. There are two sets of barriers, since racecheck
// loses track of one that is opened a second time.
template <class S, class Tiles> class Ring {
public:
  __device__ Ring(const Operands &in, const Tiles &tiles, int set)
      : in(in), tiles(tiles), set(set), tile(tiles.first) {
    if constexpr (S::wgmma) {
      if (threadIdx.x == 0) {
        for (int i = 0; i < S::stages; i++)
          bulk::open(barrier(i));
        bulk::publish();
      }
    }
#pragma unroll
    for (int i = 0; i < S::ahead; i++)
      fetch(i);
  }

  // The next stage, once it has arrived. The block is done with those before the last.
  __device__ const uint4 *next() {
    if constexpr (!S::wgmma)
      await_copies<S::ahead - 1>();
    __syncthreads();
    fetch(stage + S::ahead - (stage + S::ahead < S::stages ? 0 : S::stages));
    if constexpr (S::wgmma)
      bulk::await(barrier(stage), parity);
    const uint4 *ready = memory(stage);
    parity ^= stage == S::stages - 1;
    stage = stage == S::stages - 1 ? 0 : stage + 1;
    return ready;
  }

  // Leaves the memory fit for another ring.
  __device__ void close() {
    __syncthreads();
    if constexpr (S::wgmma)
      for (int i = 0; threadIdx.x == 0 && i < S::stages; i++)
        bulk::close(barrier(i));
  }

private:
  static __device__ uint4 *memory(int index) {
    extern __shared__ __align__(128) uint4 stages[];
    return stages + index * S::stage_pieces;
  }

  __device__ uint64_t *barrier(int index) const {
    return reinterpret_cast<uint64_t *>(memory(S::stages)) + set * S::stages + index;
  }

  __device__ void fetch(int index) {
    if (tile < tiles.end && (!S::wgmma || threadIdx.x == 0)) {
      fill(index);
      if (chunks.advance(in.steps))
        tile = tiles.after(tile);
    }
    if constexpr (!S::wgmma)
      commit_copies();
  }

  __device__ void fill(int index) const {
    const int32_t step = chunks.at * S::steps;
    const int32_t pieces = min(S::steps, in.steps - step) * S::step_pieces;
    const uint4 *cells = reinterpret_cast<const uint4 *>(in.tiles) +
                         (int64_t{tile} * in.steps + step) * S::step_pieces;
    const uint4 *biases =
        reinterpret_cast<const uint4 *>(in.biases) + int64_t{tile} * S::bias_pieces;
    uint4 *to = memory(index);
    if constexpr (S::wgmma) {
      bulk::expect(barrier(index), pieces + S::bias_pieces);
      bulk::copy(to, cells, pieces, barrier(index));
      bulk::copy(to + S::bias_offset, biases, S::bias_pieces, barrier(index));
    } else {
#pragma unroll
      for (int i = 0; i < S::bias_offset; i += S::threads)
        if (i < pieces)
          copy_piece(to + threadIdx.x + i, cells + threadIdx.x + i);
      if (threadIdx.x < S::bias_pieces)
        copy_piece(to + S::bias_offset + threadIdx.x, biases + threadIdx.x);
    }
  }

  const Operands &in;
  const Tiles &tiles;
  const int set;
  int32_t tile; // the next to fetch
  Chunks<S> chunks;
  int stage = 0;
  uint32_t parity = 0;
};

} // namespace ck

#endif
