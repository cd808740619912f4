// Adds rows to the clusters' exact sums (core/math/exact_sum.h). The rows come sorted by cluster,
// so a thread adds those of one cluster in registers, and needs atomic additions only for their
// total.
#ifndef CK_CUDA_UPDATE_EXACT_ADD_CUH
#define CK_CUDA_UPDATE_EXACT_ADD_CUH

#include "core/data/kmeans_args.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "cuda/common/global_memory.cuh"

namespace ck {

// A row that joins or leaves a cluster.
struct alignas(8) Term {
  uint32_t row;
  uint32_t key; // twice the cluster, plus one if the row leaves
};

// The 32 bits of `digits` from bit `first` up, where `first` may lie outside on either side.
__device__ inline uint32_t bits_from(uint64_t digits, int32_t first) {
  uint64_t down;
  uint32_t up;
  asm("shr.u64 %0, %1, %2;" : "=l"(down) : "l"(digits), "r"(first));
  asm("shl.b32 %0, %1, %2;" : "=r"(up) : "r"(static_cast<uint32_t>(digits)), "r"(-first));
  return static_cast<uint32_t>(down) | up;
}

// Three limbs of one sum, in registers. That is the whole sum unless a column's range is unusually
// wide. They get the same 32-bit pieces as ck_exact_add() would add. A piece is subtracted by
// adding its complement, which is 2^32 - 1 too much; move_to() corrects that for all of them at
// once.
class Limbs {
public:
  static constexpr int count = 3;

  // `low` is the power of two that the first limb counts.
  template <bool Weighted>
  __device__ void add(double value, ck_binary weight, uint32_t key, int32_t low) {
    const auto upper = static_cast<uint32_t>(__double2hiint(value));
    const int32_t biased = max(upper >> 20 & 0x7ff, 1U);
    const uint64_t digits = uint64_t{(upper & 0x7fffffff) - ((biased - 1) << 20)} << 32 |
                            static_cast<uint32_t>(__double2loint(value));
    const int32_t first = low + 1075 - biased - (Weighted ? weight.exponent : 0);
    const int32_t flip = static_cast<int32_t>(upper ^ key << 31) >> 31;
    subtracted -= flip;
#pragma unroll
    for (int i = 0; i < count; i++) {
      uint32_t piece = bits_from(Weighted ? digits * weight.digits : digits, first + 32 * i);
      if (Weighted)
        piece |= bits_from(__umul64hi(digits, weight.digits), first + 32 * i - 64);
      sums[i] += piece ^ static_cast<uint32_t>(flip);
    }
  }

  __device__ void move_to(int64_t *cells, int32_t step) {
#pragma unroll
    for (int i = 0; i < count; i++)
      ck_limb_add(cells + i * step, static_cast<int64_t>(sums[i] - uint64_t{subtracted} * ~0U));
    *this = Limbs{};
  }

private:
  uint64_t sums[count] = {};
  uint32_t subtracted = 0;
};

// Adds one column of the terms from `first` to before `end`. After the matrix's columns comes a
// column of ones, which sums the clusters' weights. With weights there is a second, which sums the
// weight of the rows that moved.
template <bool Narrow, bool Weighted, class Terms>
__device__ inline void add_column(const ck_update_args &update, const ck_cluster_sums &sums,
                                  int64_t *cells, Terms term_at, int32_t first, int32_t end,
                                  int32_t column) {
  constexpr int ahead = Narrow || Weighted ? 2 : 8; // reads in flight
  const bool is_cell = column < sums.columns;
  const bool is_total = Weighted && column > sums.columns;
  const ck_limb_layout layout = is_cell ? sums.layouts[column] : sums.weight;
  const auto width = static_cast<uint32_t>(is_cell ? sums.width : layout.limbs);
  int64_t *column_limbs = cells + layout.first + (is_cell ? 0 : ck_weight_cell(&sums, 0));
  const auto value_at = [&](uint32_t row) {
    return Narrow ? read<true>(update.matrix, row, column)
                  : read_in_column(update.matrix.values + column, row, sums.columns);
  };
  for (int32_t limb = 0; limb < layout.limbs; limb += Limbs::count) {
    Limbs limbs;
    uint32_t cluster = 0;
    const auto end_run = [&] {
      limbs.move_to(column_limbs + uint64_t{cluster} * width + limb * layout.step, layout.step);
    };
    for (int32_t next = first; next < end; next += ahead) {
      Term terms[ahead];
      double values[ahead];
#pragma unroll
      for (int i = 0; i < ahead; i++)
        terms[i] = term_at(min(next + i, end - 1));
#pragma unroll
      for (int i = 0; i < ahead; i++)
        values[i] = is_cell ? value_at(terms[i].row) : !is_total || terms[i].key % 2 == 0;
#pragma unroll
      for (int i = 0; i < ahead && next + i < end; i++) {
        const uint32_t own = is_total ? sums.k : terms[i].key / 2;
        if (own != cluster) {
          end_run();
          cluster = own;
        }
        limbs.add<Weighted>(values[i],
                            ck_row_weight(Weighted ? update.weights : nullptr, terms[i].row),
                            terms[i].key, layout.low + 32 * limb);
      }
    }
    end_run();
  }
}

// `threads` threads share `count` terms. Each owns one column of one segment of the terms, so that
// neighbouring threads read adjacent cells. Segments are as long as they can be with all threads
// busy.
template <bool Narrow, bool Weighted, class Terms>
__device__ inline void add_terms(const ck_update_args &update, const ck_cluster_sums &sums,
                                 int64_t *cells, Terms term_at, int32_t count, int32_t thread,
                                 int32_t threads) {
  constexpr int32_t min_segment = 8;
  const int32_t columns = sums.columns + 1 + Weighted;
  const int32_t segments = max(1, threads / columns);
  const int32_t segment = max(min_segment, (count + segments - 1) / segments);
  for (int32_t item = thread; item < segments * columns; item += threads) {
    const int32_t first = item / columns * segment;
    if (first < count)
      add_column<Narrow, Weighted>(update, sums, cells, term_at, first, min(count, first + segment),
                                   item % columns);
  }
}

} // namespace ck

#endif
