// The tensor-core product of rounded rows and centres. Scores go to a callback tile by tile, and
// never to memory.
//
// A warp owns 32 rows, which it reads straight into registers: no other warp needs them. All warps
// of a block share the centres, which pass through a ring of stages in shared memory.
#ifndef CK_CUDA_FILTER_MAINLOOP_CUH
#define CK_CUDA_FILTER_MAINLOOP_CUH

#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mma.cuh"
#include "cuda/filter/pipeline.cuh"

namespace ck {

// A thread's scores: rows r = 0..3 are the warp's rows lane / 4 + 8 r.
template <class Config> struct Scores {
  static constexpr int per_row = Config::centres / 4;
  float4 fragments[2][Config::centres / 8];

  __device__ explicit Scores(const uint4 *biases) {
#pragma unroll
    for (int n = 0; n < Config::centres / 8; n++)
      fragments[0][n] = fragments[1][n] =
          reinterpret_cast<const float4 *>(biases)[4 * n + lane_index() % 4];
  }
  __device__ float at(int r, int i) const {
    const float4 &four = fragments[r / 2][i / 2];
    return r % 2 == 0 ? (i % 2 == 0 ? four.x : four.y) : (i % 2 == 0 ? four.z : four.w);
  }
  // Bit i says whether at(r, i) is at most `limit`. It comes from the sign of their difference,
  // which leaves half of the work to the units that add.
  __device__ uint32_t within(int r, float limit) const {
    uint32_t above = ~0U;
#pragma unroll
    for (int i = per_row - 1; i >= 0; i--)
      above = __funnelshift_l(__float_as_uint(limit - at(r, i)), above, 1);
    return ~above;
  }
  static __device__ int32_t position(int32_t tile, int i, int quarter = lane_index() % 4) {
    return tile * Config::centres + i / 2 * 8 + quarter * 2 + i % 2;
  }
};

// The value that the lane owning a thread's row r holds.
template <class Value> __device__ inline Value from_owner(Value own, int r) {
  return __shfl_sync(full_mask, own, lane_index() / 4 + 8 * r);
}

// The four threads that saw a row leave their findings here for the one that owns it.
template <class Value> struct alignas(16) Quarters { Value of[4]; };

template <class Value> __device__ inline Value &own_quarter(Quarters<Value> *rows, int r) {
  return rows[threadIdx.x - lane_index() + lane_index() / 4 + 8 * r].of[lane_index() % 4];
}

__device__ inline float lowest_of(const Quarters<float> &row) {
  return fminf(fminf(row.of[0], row.of[1]), fminf(row.of[2], row.of[3]));
}

// The tiles from `first` to before `end`.
struct TileRange {
  int32_t first;
  int32_t end;

  __device__ int32_t after(int32_t tile) const {
    return tile + 1;
  }
};

// A thread's cells of its four rows for a pair of steps.
template <class Config>
__device__ inline void load_pair(uint4 (&cells)[4], const __half *const (&rows)[4], int32_t pair,
                                 int32_t steps) {
#pragma unroll
  for (int r = 0; r < 4; r++) {
    if (Config::steps == 1) {
      const uint2 four = __ldg(reinterpret_cast<const uint2 *>(rows[r]));
      cells[r] = make_uint4(four.x, four.y, 0, 0);
    } else if (Config::wide_rows) {
      // A read that might be skipped or moved would cost a copy of its registers, and a wait.
      cells[r] = load_in_place(reinterpret_cast<const uint4 *>(rows[r]) +
                               static_cast<uint32_t>(min(pair, steps / 2 - 1)) * warp_size);
    } else if (2 * pair < steps) {
      cells[r] = __ldg(reinterpret_cast<const uint4 *>(rows[r]) + pair * 4);
    }
  }
}

// A pair of steps in the order of mma's registers, which interleaves rows eight apart.
struct Fragments {
  uint4 of[2][2]; // by step, and by sixteen rows
};

// A zero that the compiler cannot see. Without one, ptxas keeps the cells as they were loaded and
// moves them into place again for every other mma.
__device__ inline uint32_t opaque_zero(const Operands &in) {
  return static_cast<uint32_t>(in.k) >> 31;
}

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

template <class Config>
__device__ inline void multiply_step(Scores<Config> &scores, const uint4 (&rows)[2],
                                     const uint4 *stage, int step) {
  if constexpr (Config::wgmma) {
#pragma unroll
    for (int i = 0; i < Config::centres / 32; i++)
      wgmma::multiply_add(rows[i % 2],
                          wgmma::descriptor(stage) + step * Config::step_pieces + i / 2 * 128,
                          &scores.fragments[i % 2][i / 2 * 8]);
  } else {
#pragma unroll
    for (int n = 0; n < Config::centres / 8; n += 2) {
      const uint4 two = ldmatrix_x4(stage + step * Config::step_pieces + n * 16 + lane_index());
#pragma unroll
      for (int m = 0; m < 2; m++) {
        float4(&sums)[Config::centres / 8] = scores.fragments[m];
        sums[n] = multiply_add(rows[m], make_uint2(two.x, two.y), sums[n]);
        sums[n + 1] = multiply_add(rows[m], make_uint2(two.z, two.w), sums[n + 1]);
      }
    }
  }
}

template <class Config>
__device__ inline void multiply_pair(Scores<Config> &scores, Fragments &rows, const uint4 *stage,
                                     int pair) {
  if constexpr (Config::wgmma) {
#pragma unroll
    for (int i = 0; Config::wide_rows && i < 4; i++)
      wgmma::fence_operand(rows.of[i / 2][i % 2]);
    wgmma::fence();
  }
#pragma unroll
  for (int step = 2 * pair; step < 2 * pair + 2 && step < Config::steps; step++)
    multiply_step(scores, rows.of[step % 2], stage, step);
  if constexpr (Config::wgmma)
    wgmma::commit();
}

template <class Config> __device__ inline void fence_scores(Scores<Config> &scores) {
#pragma unroll
  for (int i = 0; Config::wgmma && i < Config::centres / 4; i++)
    wgmma::fence_operand(scores.fragments[i % 2][i / 2]);
}

// Calls take(scores, tile) for each tile. The whole block calls this, each thread with the row that
// it owns; a thread without one passes any row and ignores its scores.
template <class Config, class Tiles, class Epilogue>
__device__ inline void mainloop(const Operands &in, int32_t own_row, const Tiles &tiles,
                                Epilogue epilogue, int barrier_set = 0) {
  static_assert(Config::compiled);
  Pipeline<Config, Tiles> pipeline(in, tiles, barrier_set);
  const __half *rows[4];
#pragma unroll
  for (int r = 0; r < 4; r++)
    rows[r] =
        in.rows + row_cell(from_owner(own_row, r), lane_index() % 4 * (Config::steps == 1 ? 4 : 8),
                           in.steps, Config::wide_rows);
  uint4 cells[Config::pairs][4] = {};
#pragma unroll
  for (int p = 0; p < Config::pairs; p++)
    load_pair<Config>(cells[p], rows, p, in.steps);

  const uint32_t zero = opaque_zero(in);
  Fragments fragments[Config::pairs];
#pragma unroll
  for (int p = 0; !Config::wide_rows && p < Config::pairs; p++)
    fragments[p] = arrange(cells[p], zero);

  // The shuffles show the compiler that a warp stays together, which wgmma needs to run unhindered.
  Chunks<Config> chunks;
  for (int32_t tile = __shfl_sync(full_mask, tiles.first, 0); tile < tiles.end;
       tile = __shfl_sync(full_mask, tiles.after(tile), 0)) {
    const uint4 *centres = pipeline.next();
    Scores<Config> scores(centres + Config::bias_offset);
    fence_scores(scores);
    while (true) {
      const int32_t steps = in.steps - chunks.at * Config::steps;
      const bool last = chunks.advance(in.steps);
#pragma unroll
      for (int p = 0; p < Config::pairs; p++) {
        if constexpr (Config::wide_rows) {
          if constexpr (Config::wgmma)
            wgmma::wait<Config::pairs - 1>(); // for the product that last read held[p]
          fragments[p] = arrange(cells[p], zero);
        }
        if (p < Config::min_pairs || 2 * p < steps)
          multiply_pair(scores, fragments[p], centres, p);
        else if constexpr (Config::wide_rows && Config::wgmma)
          wgmma::commit();
        if constexpr (Config::wide_rows)
          load_pair<Config>(cells[p], rows, chunks.at * Config::pairs + p, in.steps);
      }
      if (last)
        break;
      centres = pipeline.next();
    }
    if constexpr (Config::wgmma)
      wgmma::wait<0>();
    fence_scores(scores);
    epilogue(scores, tile);
  }
  pipeline.close();
}

} // namespace ck

#endif
