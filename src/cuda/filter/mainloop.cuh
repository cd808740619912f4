// The filter's main loop, which multiplies rounded rows by rounded centres on the tensor cores. As
// in a CUTLASS GEMM, each tile of scores goes to an epilogue in registers; no score is written to
// memory.
//
// A warp owns 32 rows, and loads them straight into registers, since no other warp needs them. All
// warps of a block share the centres, which pass through shared memory (pipeline.cuh).
//
// Each thread owns one row, and makes the decisions about it. But mma spreads a row's scores over
// the four lanes of a quad, so a thread sees a quarter of the scores of four rows. from_owner() and
// Quarters pass values between the two arrangements.
#ifndef CK_CUDA_FILTER_MAINLOOP_CUH
#define CK_CUDA_FILTER_MAINLOOP_CUH

#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mma.cuh"
#include "cuda/filter/pipeline.cuh"

#include <type_traits>

namespace ck {

// A thread's accumulators for one tile. at(r, i) is its ith score of the warp's row lane / 4 + 8 r,
// for r from 0 to 3, and position(tile, i) is the position of that score's centre.
template <class Config> struct Scores {
  static constexpr int per_row = Config::centres / 4;
  float4 fragments[2][Config::centres / 8];

  Scores() = default;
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
  __device__ float lowest(int r) const {
    float low = at(r, 0);
#pragma unroll
    for (int i = 1; i < per_row; i++)
      low = fminf(low, at(r, i));
    return low;
  }
  // Bit i of the result says whether at(r, i) is at most `limit`. It is read from the sign of their
  // difference, so that the floating-point adders do half of the work.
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

// The accumulators for 8-bit cells. They start at zero, since a bias is no whole number.
template <class Config> struct Products {
  int4 fragments[2][Config::centres / 8] = {};

  __device__ explicit Products(const uint4 * /*biases*/) {}
};

// Returns the value of `own` in the lane that owns this thread's row r.
template <class Value> __device__ inline Value from_owner(Value own, int r) {
  return __shfl_sync(full_mask, own, lane_index() / 4 + 8 * r);
}

// In shared memory, a value from each of the four threads that saw a row's scores, for the thread
// that owns the row.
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

// Loads a thread's cells of its four rows for one pair of steps.
template <class Config>
__device__ inline void load_pair(uint4 (&cells)[4], const Cell *const (&rows)[4], int32_t pair,
                                 int32_t steps) {
#pragma unroll
  for (int r = 0; r < 4; r++) {
    if (Config::steps == 1) {
      const uint2 four = __ldg(reinterpret_cast<const uint2 *>(rows[r]));
      cells[r] = make_uint4(four.x, four.y, 0, 0);
    } else if (Config::wide_rows) {
      // The load is unconditional and stays here. If it could be skipped or moved, the compiler
      // would copy its registers, and so wait for it too early.
      cells[r] = load_in_place(reinterpret_cast<const uint4 *>(rows[r]) +
                               static_cast<uint32_t>(min(pair, steps / 2 - 1)) * warp_size);
    } else if (2 * pair < steps) {
      // These cells are read once, so they should be the first to leave the caches.
      cells[r] = __ldcs(reinterpret_cast<const uint4 *>(rows[r]) + pair * 4);
    }
  }
}

// A pair of steps in the order of mma's registers, which interleaves rows eight apart.
struct Fragments {
  uint4 of[2][2]; // by step, and by sixteen rows
};

// A zero that the compiler cannot foresee. arrange() combines the cells with it, which forces them
// into new registers once. Otherwise ptxas keeps them as they were loaded, and moves them into
// place again for every other mma.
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

template <template <class> class Sums, class Config>
__device__ inline void multiply_step(Sums<Config> &scores, const uint4 (&rows)[2],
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
        auto &sums = scores.fragments[m];
        sums[n] = multiply_add(rows[m], make_uint2(two.x, two.y), sums[n]);
        sums[n + 1] = multiply_add(rows[m], make_uint2(two.z, two.w), sums[n + 1]);
      }
    }
  }
}

template <template <class> class Sums, class Config>
__device__ inline void multiply_pair(Sums<Config> &scores, Fragments &rows, const uint4 *stage,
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

template <template <class> class Sums, class Config>
__device__ inline void fence_scores(Sums<Config> &scores) {
#pragma unroll
  for (int i = 0; Config::wgmma && i < Config::centres / 4; i++)
    wgmma::fence_operand(scores.fragments[i % 2][i / 2]);
}

// Calls epilogue(scores, tile) for each of `tiles`, a type with the members of TileRange. All
// threads of the block call this, each with the row that it owns. A thread without a row passes any
// valid one, and ignores its scores.
//
// For 8-bit cells `Sums` is Products, and the epilogue also gets the tile's biases and scales.
template <class Config, template <class> class Sums = Scores, class Tiles, class Epilogue>
__device__ inline void mainloop(const Operands &in, int32_t own_row, const Tiles &tiles,
                                Epilogue epilogue, int barrier_set = 0) {
  static_assert(Config::compiled);
  Pipeline<Config, Tiles> pipeline(in, tiles, barrier_set);
  const Cell *rows[4];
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

  // The shuffles prove to the compiler that the warp does not diverge. Otherwise it would serialise
  // the wgmma instructions.
  Chunks<Config> chunks;
  for (int32_t tile = __shfl_sync(full_mask, tiles.first, 0); tile < tiles.end;
       tile = __shfl_sync(full_mask, tiles.after(tile), 0)) {
    const uint4 *centres = pipeline.next();
    Sums<Config> scores(centres + Config::bias_offset);
    fence_scores(scores);
    while (true) {
      const int32_t steps = in.steps - chunks.at * Config::steps;
      const bool last = !Config::wide_rows || chunks.advance(in.steps);
#pragma unroll
      for (int p = 0; p < Config::pairs; p++) {
        if constexpr (Config::wide_rows) {
          if constexpr (Config::wgmma)
            wgmma::wait<Config::pairs - 1>(); // for the wgmma that last read fragments[p]
          fragments[p] = arrange(cells[p], zero);
        }
        if (p < Config::min_pairs || 2 * p < steps) {
          if (p > 0 && p % Config::stage_pairs == 0)
            centres = pipeline.next();
          multiply_pair(scores, fragments[p], centres, p % Config::stage_pairs);
        } else if constexpr (Config::wide_rows && Config::wgmma) {
          wgmma::commit();
        }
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
    if constexpr (std::is_same_v<Sums<Config>, Products<Config>>)
      epilogue(scores, tile, reinterpret_cast<const float4 *>(centres + Config::bias_offset));
    else
      epilogue(scores, tile);
  }
  pipeline.close();
}

} // namespace ck

#endif
