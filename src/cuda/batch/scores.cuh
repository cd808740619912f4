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

// Merges the four lanes' values for each of a quad's rows, and gives each lane that of its own row.
template <class Value, class Merge>
__device__ inline Value merge_for_owner(const Value (&values)[4], Merge merge) {
  const bool odd = lane_index() % 2 != 0;
  const bool upper = lane_index() % 4 >= 2;
  const Value low = merge(odd ? values[1] : values[0], (odd ? values[0] : values[1]).from_lane(1));
  const Value high = merge(odd ? values[3] : values[2], (odd ? values[2] : values[3]).from_lane(1));
  return merge(upper ? high : low, (upper ? low : high).from_lane(2));
}

// A row's two lowest scores, and the centre of the lowest.
struct Lowest {
  float first;
  float second;
  int32_t centre;

  __device__ Lowest from_lane(int flip) const {
    return Lowest{__shfl_xor_sync(full_mask, first, flip), __shfl_xor_sync(full_mask, second, flip),
                  __shfl_xor_sync(full_mask, centre, flip)};
  }
};

// A bit for each of 32 centres.
struct Survivors {
  uint32_t bits;

  __device__ Survivors from_lane(int flip) const {
    return Survivors{__shfl_xor_sync(full_mask, bits, flip)};
  }
};

// The reference distance. Neither vector may be read through the read-only cache, since the same
// kernel writes the centres.
__device__ inline double row_distance(const double *row, const double *centre, int32_t columns) {
  double sum = 0;
#pragma unroll 8
  for (int32_t j = 0; j < columns; j++)
    sum += (row[j] - centre[j]) * (row[j] - centre[j]);
  return sum;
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
    for (int32_t c = lane_index(); c < k; c += warp_size)
      filter.worst = ck_rounded{fmaxf(filter.worst.square, centres.rounded[c].square),
                                fmaxf(filter.worst.residual, centres.rounded[c].residual)};
    filter.worst = ck_rounded{warp_max(filter.worst.square), warp_max(filter.worst.residual)};
  }

  // A score's last four bits are overwritten by its place among this lane's 16 of a tile.
  template <int Centres> __device__ Lowest two_lowest(int32_t own_row) const {
    const Quad quad = quad_of(own_row);
    Lowest lowest[4];
#pragma unroll
    for (int r = 0; r < 4; r++)
      lowest[r] = Lowest{INFINITY, INFINITY, 0};
    for (int32_t first = 0; first < k; first += Centres) {
      Tile<Centres> tile;
      multiply(tile, quad, first);
#pragma unroll
      for (int r = 0; r < 4; r++) {
        const float before = lowest[r].first;
#pragma unroll
        for (int place = 0; place < Centres / 4; place++) {
          const float score = __int_as_float((__float_as_int(tile.at(r, place)) & ~15) | place);
          lowest[r].second = fminf(lowest[r].second, fmaxf(lowest[r].first, score));
          lowest[r].first = fminf(lowest[r].first, score);
        }
        lowest[r].centre = lowest[r].first < before ? first : lowest[r].centre;
      }
    }
#pragma unroll
    for (int r = 0; r < 4; r++)
      lowest[r].centre += centre_at(__float_as_int(lowest[r].first) & 15);
    return merge_for_owner(lowest, [](Lowest a, Lowest b) {
      return Lowest{fminf(a.first, b.first),
                    fminf(fmaxf(a.first, b.first), fminf(a.second, b.second)),
                    b.first < a.first ? b.centre : a.centre};
    });
  }

  // Calls visit(centre), in no fixed order, for each centre whose score for the lane's row is at
  // most `limit`. A lane first queues several, so that many lanes visit at the same time.
  template <class Visit>
  __device__ void for_each_survivor(int32_t own_row, float limit, Visit visit) const {
    const Quad quad = quad_of(own_row);
    uint64_t queue = 0;
    int queued = 0;
    uint32_t left = 0;
    for (int32_t end = 0;;) {
      for (; end < k && !__any_sync(full_mask, left != 0); end += 32)
        left = survivors(quad, end, limit);
      const bool is_last = !__any_sync(full_mask, left != 0);
      if (is_last || __any_sync(full_mask, left != 0 && queued == 4))
        for (; queued > 0; queued--, queue >>= 16)
          visit(static_cast<int32_t>(queue & 0xffff));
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
    const uint2 *pieces[4]; // this lane's, of the first step of each row
  };

  template <int Centres> struct Tile {
    float4 sums[2][Centres / 8];

    __device__ float at(int r, int place) const {
      const float4 four = sums[r / 2][place / 2];
      return r % 2 == 0 ? (place % 2 == 0 ? four.x : four.y) : (place % 2 == 0 ? four.z : four.w);
    }
  };

  // The centre within a tile of this lane's score at `place`.
  __device__ static int centre_at(int place) {
    return place / 2 * 8 + lane_index() % 4 * 2 + place % 2;
  }

  __device__ Quad quad_of(int32_t own_row) const {
    Quad quad;
#pragma unroll
    for (int r = 0; r < 4; r++)
      quad.pieces[r] = rows.row(of_quad_row(own_row, r)) + lane_index() % 4;
    return quad;
  }

  template <int Centres>
  __device__ void multiply(Tile<Centres> &tile, const Quad &quad, int32_t first) const {
#pragma unroll
    for (int n = 0; n < Centres / 8; n++) {
      const float2 bias =
          *reinterpret_cast<const float2 *>(centres.biases + first + centre_at(2 * n));
      tile.sums[0][n] = tile.sums[1][n] = float4{bias.x, bias.y, bias.x, bias.y};
    }
    const uint4 *pieces = centres.pieces + first / 16 * rows.steps * warp_size + lane_index();
#pragma unroll 1
    for (int32_t step = 0; step < rows.steps; step++) {
      uint4 fragments[2];
#pragma unroll
      for (int m = 0; m < 2; m++) {
        const uint2 upper = quad.pieces[2 * m][step * warp_size];
        const uint2 lower = quad.pieces[2 * m + 1][step * warp_size];
        fragments[m] = uint4{upper.x, lower.x, upper.y, lower.y};
      }
#pragma unroll
      for (int n = 0; n < Centres / 8; n += 2) {
        const uint4 pair = pieces[(n / 2 * rows.steps + step) * warp_size];
#pragma unroll
        for (int m = 0; m < 2; m++) {
          tile.sums[m][n] = multiply_add(fragments[m], uint2{pair.x, pair.y}, tile.sums[m][n]);
          tile.sums[m][n + 1] =
              multiply_add(fragments[m], uint2{pair.z, pair.w}, tile.sums[m][n + 1]);
        }
      }
    }
  }

  // Of the 32 centres from `first` on. A limit that is not usable leaves them all.
  __device__ uint32_t survivors(const Quad &quad, int32_t first, float limit) const {
    Tile<32> tile;
    multiply(tile, quad, first);
    Survivors found[4] = {};
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const float own_limit = of_quad_row(limit, r);
#pragma unroll
      for (int place = 0; place < 8; place++)
        found[r].bits |= tile.at(r, place) <= own_limit ? 1U << (place / 2 * 8 + place % 2) : 0;
      found[r].bits <<= centre_at(0);
    }
    const uint32_t bits = merge_for_owner(found, [](Survivors a, Survivors b) {
                            return Survivors{a.bits | b.bits};
                          }).bits;
    return (is_usable(limit) ? bits : ~0U) & (k - first >= 32 ? ~0U : (1U << (k - first)) - 1);
  }
};

} // namespace ck

#endif
