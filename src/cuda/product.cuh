// The tensor-core product of rounded rows and centres. Scores go to a callback tile by tile, and
// never to memory.
//
// A warp owns 32 rows, which it reads straight into registers: no other warp needs them. All warps
// of a block share the centres, which pass through a ring of stages in shared memory.
#ifndef CK_PRODUCT_CUH
#define CK_PRODUCT_CUH

#include "layout.cuh"

namespace ck {

// A warp holds `steps` steps of its rows, and a stage holds as many of one tile of centres.
template <int Steps, int Centres, int Warps, int Blocks, int Stages, bool Streamed> struct Shape {
  static constexpr int steps = Steps;
  static constexpr int centres = Centres;
  static constexpr int threads = Warps * warp_size; // and rows in a block
  static constexpr int blocks = Blocks;             // that a multiprocessor's registers hold
  static constexpr int stages = Stages;
  static constexpr bool streamed = Streamed;
  static constexpr int pairs = (Steps + 1) / 2;
  // Rows go to the narrowest shape that holds them, so they fill more than half of it.
  static constexpr int sure_pairs = Streamed || Steps <= 4 ? 1 : Steps / 4 + 1;
  static constexpr int step_pieces = 2 * Centres; // of 16 bytes
  static constexpr int bias_pieces = Centres / 2;
  static constexpr int stage_pieces = Steps * step_pieces + bias_pieces;
  static constexpr size_t ring_bytes = Stages * stage_pieces * sizeof(uint4);
};

// Held rows are read once. Tiles of 64 centres leave the registers for them, or for more blocks,
// whose products then hide each other's minima.
using Held1 = Shape<1, 64, 4, 4, 3, false>;
using Held4 = Shape<4, 64, 4, 3, 3, false>;
using Held8 = Shape<8, 64, 4, 3, 3, false>;
using Held16 = Shape<16, 64, 4, 2, 2, false>;
// Streamed rows are read again for every tile, so the tile is as large as registers allow, to spare
// the second-level cache. It needs under 64 KB of shared memory, which every card has.
using Streamed = Shape<4, 128, 8, 1, 3, true>;

// A thread's scores: rows r = 0..3 are the warp's rows lane / 4 + 8 r.
template <class S> struct Scores {
  static constexpr int per_row = S::centres / 4;
  float4 fragments[2][S::centres / 8];

  __device__ float at(int r, int i) const {
    const float4 &four = fragments[r / 2][i / 2];
    return r % 2 == 0 ? (i % 2 == 0 ? four.x : four.y) : (i % 2 == 0 ? four.z : four.w);
  }
  static __device__ int32_t position(int32_t tile, int i) {
    return tile * S::centres + i / 2 * 8 + lane_index() % 4 * 2 + i % 2;
  }
};

// The value that the lane owning a thread's row r holds.
template <class Value> __device__ inline Value from_owner(Value own, int r) {
  return __shfl_sync(all_lanes, own, lane_index() / 4 + 8 * r);
}

// The tiles from `first` to before `end`.
struct TileRange {
  int32_t first;
  int32_t end;

  __device__ int32_t after(int32_t tile) const {
    return tile + 1;
  }
};

// 16 rows by 8 centres by 16 columns.
__device__ inline float4 multiply_add(uint4 rows, uint2 centres, float4 sum) {
#if __CUDA_ARCH__ >= 800
  float4 out;
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%10, %11, %12, %13};"
      : "=f"(out.x), "=f"(out.y), "=f"(out.z), "=f"(out.w)
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(centres.x), "r"(centres.y),
        "f"(sum.x), "f"(sum.y), "f"(sum.z), "f"(sum.w));
  return out;
#else
#pragma unroll
  for (int half = 0; half < 2; half++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
        : "r"(half == 0 ? rows.x : rows.z), "r"(half == 0 ? rows.y : rows.w),
          "r"(half == 0 ? centres.x : centres.y));
  return sum;
#endif
}

// Turing has no asynchronous copy; there the barrier alone orders a plain one.
__device__ inline void copy_piece(uint4 *shared, const uint4 *global) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global) : "memory");
#else
  *shared = *global;
#endif
}

__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int Pending> __device__ inline void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
  __syncthreads();
}

// Walks the chunks of columns of one tile after another, forwards and backwards in turn, so that
// streamed rows are read again while they are still in cache.
template <class S> struct Cursor {
  int32_t tile;
  int32_t chunk = 0;
  int32_t direction = 1;

  // Returns whether that was the tile's last chunk.
  template <class Tiles> __device__ bool advance(const Tiles &tiles, int32_t steps) {
    const int32_t next = chunk + direction;
    if (S::streamed && next >= 0 && next * S::steps < steps) {
      chunk = next;
      return false;
    }
    direction = -direction;
    tile = tiles.after(tile);
    return true;
  }
};

template <class S>
__device__ inline void fill_stage(uint4 *stage, const Operands &in, const Cursor<S> &at) {
  const int32_t step = at.chunk * S::steps;
  const int32_t pieces = min(S::steps, in.steps - step) * S::step_pieces;
  const uint4 *from = reinterpret_cast<const uint4 *>(in.tiles) +
                      (int64_t{at.tile} * in.steps + step) * S::step_pieces + threadIdx.x;
  stage += threadIdx.x;
#pragma unroll
  for (int i = 0; i < S::steps * S::step_pieces; i += S::threads)
    if (i < pieces)
      copy_piece(stage + i, from + i);
  if (threadIdx.x < S::bias_pieces)
    copy_piece(stage + S::steps * S::step_pieces, reinterpret_cast<const uint4 *>(in.biases) +
                                                      int64_t{at.tile} * S::bias_pieces +
                                                      threadIdx.x);
}

// A thread's cells of its four rows for a pair of steps.
template <class S>
__device__ inline void load_pair(uint4 (&cells)[4], const __half *const (&rows)[4], int32_t pair,
                                 int32_t steps) {
#pragma unroll
  for (int r = 0; r < 4; r++) {
    if (S::steps == 1) {
      const uint2 four = __ldg(reinterpret_cast<const uint2 *>(rows[r]));
      cells[r] = make_uint4(four.x, four.y, 0, 0);
    } else if (2 * pair < steps) {
      cells[r] = __ldg(reinterpret_cast<const uint4 *>(rows[r]) + pair * warp_size);
    }
  }
}

// A pair of steps in the order of mma's registers, which interleaves rows eight apart.
struct Fragments {
  uint4 of[2][2]; // by step, and by sixteen rows
};

// `zero` is one that the compiler cannot see. Without it, ptxas keeps the cells as they were loaded
// and moves them into place again for every other mma.
__device__ inline Fragments arrange(const uint4 (&cells)[4], uint32_t zero) {
  Fragments fragments;
#pragma unroll
  for (int m = 0; m < 2; m++) {
    const uint4 top = cells[2 * m];
    const uint4 bottom = cells[2 * m + 1];
    fragments.of[0][m] = make_uint4(top.x ^ zero, bottom.x ^ zero, top.y ^ zero, bottom.y ^ zero);
    fragments.of[1][m] = make_uint4(top.z ^ zero, bottom.z ^ zero, top.w ^ zero, bottom.w ^ zero);
  }
  return fragments;
}

template <class S>
__device__ inline void multiply_step(Scores<S> &scores, const uint4 (&rows)[2],
                                     const uint4 *centres) {
#pragma unroll
  for (int n = 0; n < S::centres / 8; n += 2) {
    const uint4 two = centres[n / 2 * warp_size];
#pragma unroll
    for (int m = 0; m < 2; m++) {
      float4(&sums)[S::centres / 8] = scores.fragments[m];
      sums[n] = multiply_add(rows[m], make_uint2(two.x, two.y), sums[n]);
      sums[n + 1] = multiply_add(rows[m], make_uint2(two.z, two.w), sums[n + 1]);
    }
  }
}

// Calls take(scores, tile) for each tile. The whole block calls this, each thread with the row that
// it owns; a thread without one passes any row and ignores its scores.
template <class S, class Tiles, class Take>
__device__ inline void sweep(const Operands &in, int32_t own_row, const Tiles &tiles, Take take) {
  extern __shared__ uint4 ring[];
  Cursor<S> ahead = {tiles.first};
  const auto fetch = [&](int stage) {
    if (ahead.tile < tiles.end) {
      fill_stage(ring + stage * S::stage_pieces, in, ahead);
      ahead.advance(tiles, in.steps);
    }
    commit_copies();
  };
#pragma unroll
  for (int stage = 0; stage < S::stages - 1; stage++)
    fetch(stage);

  const int quad_lane = lane_index() % 4;
  const __half *rows[4];
#pragma unroll
  for (int r = 0; r < 4; r++)
    rows[r] = in.rows + row_cell(from_owner(own_row, r), quad_lane * (S::steps == 1 ? 4 : 8),
                                 S::steps == 1 ? 1 : in.steps);
  uint4 cells[S::pairs][4];
#pragma unroll
  for (int p = 0; p < S::pairs; p++)
    load_pair<S>(cells[p], rows, p, in.steps);

  const uint32_t zero = static_cast<uint32_t>(in.k) >> 31;
  Fragments held[S::pairs];
#pragma unroll
  for (int p = 0; !S::streamed && p < S::pairs; p++)
    held[p] = arrange(cells[p], zero);

  int stage = 0;
  for (Cursor<S> at = {tiles.first}; at.tile < tiles.end;) {
    const int32_t tile = at.tile;
    Scores<S> scores;
    for (bool first = true, last = false; !last; first = false) {
      await_copies<S::stages - 2>();
      fetch(stage == 0 ? S::stages - 1 : stage - 1);
      const uint4 *centres = ring + stage * S::stage_pieces;
      stage = stage == S::stages - 1 ? 0 : stage + 1;
      if (first) {
        const auto *biases = reinterpret_cast<const float4 *>(centres + S::steps * S::step_pieces);
#pragma unroll
        for (int n = 0; n < S::centres / 8; n++)
          scores.fragments[0][n] = scores.fragments[1][n] = biases[4 * n + quad_lane];
      }
      const int32_t steps = in.steps - at.chunk * S::steps;
      last = at.advance(tiles, in.steps);
#pragma unroll
      for (int p = 0; p < S::pairs; p++) {
        if (S::streamed)
          held[p] = arrange(cells[p], zero);
        if (S::streamed && !last)
          load_pair<S>(cells[p], rows, at.chunk * S::pairs + p, in.steps);
        if (p < S::sure_pairs || 2 * p < steps) {
#pragma unroll
          for (int step = 2 * p; step < 2 * p + 2 && step < S::steps; step++)
            multiply_step(scores, held[p].of[step % 2],
                          centres + step * S::step_pieces + lane_index());
        }
      }
    }
    take(scores, tile);
  }
}

} // namespace ck

#endif
