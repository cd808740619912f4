// The filter of a problem's row steps. A warp scores 32 rows against a tile of centres with
// mma.sync, and reads both through the first-level cache, since each problem has its own centres.
//
// A quad has four of the rows, and each of its lanes a quarter of their scores. Each lane *owns*
// one of its quad's rows: see own_slot().
#ifndef CK_CUDA_BATCH_SCORES_CUH
#define CK_CUDA_BATCH_SCORES_CUH

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "core/math/problem.h"
#include "cuda/batch/rounded.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/mma.cuh"
#include "cuda/filter/rounding.cuh"

namespace ck {

// Which of 32 consecutive rows a lane should own, so that the loads of their pieces are contiguous.
__device__ inline int own_slot() {
  return lane_index() / 4 + lane_index() % 4 * 8;
}

// The value of the lane in this quad that owns the quad's row r.
template <class Value> __device__ inline Value of_quad_row(Value value, int r) {
  return __shfl_sync(full_mask, value, r, 4);
}

// Lanes exchange halves: this gives the `kept` value of two, and the other from the lane `flip`
// away.
template <class Value> struct Exchanged {
  Value kept;
  Value received;

  __device__ Exchanged(Value low, Value high, int flip) {
    const bool keeps_high = (lane_index() & flip) != 0;
    kept = keeps_high ? high : low;
    received = __shfl_xor_sync(full_mask, keeps_high ? low : high, flip);
  }
};

// A row's two lowest scores, and the centre of the lowest.
struct Lowest {
  float first;
  float second;
  int32_t centre;
};

// These two merge two lanes' values for two rows, and leave each lane with one of the rows.
__device__ inline Lowest merge_lanes(Lowest low, Lowest high, int flip) {
  const Exchanged<float> first(low.first, high.first, flip);
  const Exchanged<float> second(low.second, high.second, flip);
  const Exchanged<int32_t> centre(low.centre, high.centre, flip);
  const int32_t kept = centre.kept;
  const int32_t received = centre.received;
  return Lowest{fminf(first.kept, first.received),
                fminf(fmaxf(first.kept, first.received), fminf(second.kept, second.received)),
                first.received < first.kept ? received : kept};
}

__device__ inline uint32_t merge_lanes(uint32_t low, uint32_t high, int flip) {
  const Exchanged<uint32_t> bits(low, high, flip);
  return bits.kept | bits.received;
}

// Merges the four lanes' values for each of a quad's rows, and gives each lane that of its own row.
template <class Value> __device__ inline Value merge_for_owner(const Value (&values)[4]) {
  return merge_lanes(merge_lanes(values[0], values[1], 1), merge_lanes(values[2], values[3], 1), 2);
}

// All lanes of a warp make one for a row step, and call its functions together.
class Scorer {
public:
  const RoundedSet rows;
  const RoundedCentres centres;
  const int32_t k;
  ck_filter filter;

  __device__ Scorer(const ck_problem &problem, float step_allowance)
      : rows(problem.set), centres(problem), k(problem.state.step.k),
        filter(half_filter(step_allowance, rows.steps)) {
#pragma unroll 1
    for (int32_t c = lane_index(); c < k; c += warp_size)
      filter.worst = ck_rounded{fmaxf(filter.worst.square, centres.rounded[c].square),
                                fmaxf(filter.worst.residual, centres.rounded[c].residual)};
    filter.worst = ck_rounded{warp_max(filter.worst.square), warp_max(filter.worst.residual)};
  }

  // A score's last three bits are overwritten by its place among this lane's 8 of a tile. The rows
  // have `Steps` steps, and stay in registers. With 0 they have any number, and are read for each
  // tile.
  template <int Steps> __device__ __forceinline__ Lowest two_lowest(int32_t own_row) const {
    const Quad quad = quad_of(own_row);
    Fragments held[Steps + (Steps == 0)];
#pragma unroll
    for (int step = 0; step < Steps; step++)
      held[step] = load(quad, step);
    Lowest lowest[4];
#pragma unroll
    for (int r = 0; r < 4; r++)
      lowest[r] = Lowest{INFINITY, INFINITY, 0};
    int32_t first = 0;
#pragma unroll 1
    do {
      Tile tile = biases_from(first);
      const uint4 *pieces = pieces_from(first, Steps);
#pragma unroll
      for (int step = 0; step < Steps; step++)
        multiply(tile, held[step], pieces + step * warp_size, Steps);
      if constexpr (Steps == 0)
        multiply_all(tile, quad, first);
#pragma unroll
      for (int r = 0; r < 4; r++) {
        const float before = lowest[r].first;
#pragma unroll
        for (int place = 0; place < tile_size / 4; place++) {
          const float score = __int_as_float((__float_as_int(tile.at(r, place)) & ~7) | place);
          lowest[r].second = fminf(lowest[r].second, fmaxf(lowest[r].first, score));
          lowest[r].first = fminf(lowest[r].first, score);
        }
        if (lowest[r].first < before)
          lowest[r].centre = first;
      }
      first += tile_size;
    } while (first < k);
#pragma unroll
    for (int r = 0; r < 4; r++)
      lowest[r].centre += centre_at(__float_as_int(lowest[r].first) & 7);
    return merge_for_owner(lowest);
  }

  // Calls visit(centre), in no fixed order, for each centre whose score for the lane's row is at
  // most `limit`, apart from `skipped`. All lanes call it together, with -1 if they have no centre.
  // A lane first queues several, so that few idle.
  template <class Visit>
  __device__ void for_each_survivor(int32_t own_row, float limit, int32_t skipped,
                                    Visit visit) const {
    const Quad quad = quad_of(own_row);
    uint64_t queue = 0;
    int queued = 0;
    uint32_t left = 0;
    for (int32_t end = 0;;) {
      for (; end < k && !__any_sync(full_mask, left != 0); end += tile_size)
        left = survivors(quad, end, limit) & ~(skipped >> 5 == end >> 5 ? 1U << skipped % 32 : 0);
      const bool is_last = !__any_sync(full_mask, left != 0);
      if (is_last || __any_sync(full_mask, left != 0 && queued == 4))
        for (; __any_sync(full_mask, queued > 0); queued = max(queued - 1, 0), queue >>= 16)
          visit(queued > 0 ? static_cast<int32_t>(queue & 0xffff) : -1);
      if (is_last)
        return;
      if (left != 0) {
        queue = queue << 16 | static_cast<uint32_t>(end - 33 + __ffs(left));
        queued++;
        left &= left - 1;
      }
    }
  }

private:
  struct Quad {
    uint32_t pieces[4]; // where this lane's lie, of the first step of each row
  };

  struct Tile {
    float4 sums[2][tile_size / 8];

    __device__ float at(int r, int place) const {
      const float4 four = sums[r / 2][place / 2];
      return r % 2 == 0 ? (place % 2 == 0 ? four.x : four.y) : (place % 2 == 0 ? four.z : four.w);
    }
  };

  // The centre within a tile of this lane's score at `place`.
  __device__ static int centre_at(int place) {
    return (place & 6) * 4 + (threadIdx.x & 3) * 2 + (place & 1);
  }

  __device__ Quad quad_of(int32_t own_row) const {
    Quad quad;
#pragma unroll
    for (int r = 0; r < 4; r++)
      quad.pieces[r] = of_quad_row(rows.first_piece(own_row), r) + lane_index() % 4;
    return quad;
  }

  // One step of the quad's rows, for two instructions of 16 rows.
  struct Fragments {
    uint4 of[2];
  };

  // As in filter/mainloop.cuh, a zero that the compiler cannot see has it arrange the registers
  // once, and not before every instruction.
  __device__ Fragments load(const Quad &quad, int32_t step) const {
    const uint32_t zero = static_cast<uint32_t>(k) >> 16;
    Fragments fragments;
#pragma unroll
    for (int m = 0; m < 2; m++) {
      const uint2 upper = __ldg(rows.pieces + quad.pieces[2 * m] + step * warp_size);
      const uint2 lower = __ldg(rows.pieces + quad.pieces[2 * m + 1] + step * warp_size);
      fragments.of[m] = uint4{upper.x ^ zero, lower.x ^ zero, upper.y ^ zero, lower.y ^ zero};
    }
    return fragments;
  }

  __device__ Tile biases_from(int32_t first) const {
    Tile tile;
    const auto *biases = reinterpret_cast<const float2 *>(centres.biases + first + centre_at(0));
#pragma unroll
    for (int n = 0; n < tile_size / 8; n++) {
      const float2 bias = biases[4 * n];
      tile.sums[0][n] = tile.sums[1][n] = float4{bias.x, bias.y, bias.x, bias.y};
    }
    return tile;
  }

  __device__ const uint4 *pieces_from(uint32_t first, uint32_t steps) const {
    return centres.pieces + (first / 16 * steps * warp_size + lane_index());
  }

  __device__ static void multiply(Tile &tile, Fragments fragments, const uint4 *pieces,
                                  int32_t steps) {
#pragma unroll
    for (int n = 0; n < tile_size / 8; n += 2) {
      const uint4 pair = pieces[n / 2 * steps * warp_size];
#pragma unroll
      for (int m = 0; m < 2; m++) {
        tile.sums[m][n] = multiply_add(fragments.of[m], uint2{pair.x, pair.y}, tile.sums[m][n]);
        tile.sums[m][n + 1] =
            multiply_add(fragments.of[m], uint2{pair.z, pair.w}, tile.sums[m][n + 1]);
      }
    }
  }

  __device__ void multiply_all(Tile &tile, const Quad &quad, int32_t first) const {
    const uint4 *pieces = pieces_from(first, rows.steps);
    int32_t step = 0;
#pragma unroll 2
    do {
      multiply(tile, load(quad, step), pieces + step * warp_size, rows.steps);
    } while (++step < rows.steps);
  }

  // Of the tile from `first` on. A limit that is not usable leaves them all.
  __device__ uint32_t survivors(const Quad &quad, int32_t first, float limit) const {
    Tile tile = biases_from(first);
    multiply_all(tile, quad, first);
    uint32_t found[4] = {};
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const float own_limit = of_quad_row(limit, r);
#pragma unroll
      for (int place = 0; place < 8; place++)
        found[r] |= tile.at(r, place) <= own_limit ? 1U << (place / 2 * 8 + place % 2) : 0;
      found[r] <<= centre_at(0);
    }
    const uint32_t bits = merge_for_owner(found);
    return (is_usable(limit) ? bits : ~0U) & (k - first >= 32 ? ~0U : (1U << (k - first)) - 1);
  }
};

} // namespace ck

#endif
