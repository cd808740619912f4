// The second stage of a search: the product again, listing each centre within a row's limit.
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/yinyang.h"
#include "cuda/filter/dispatch.cuh"

namespace ck {
namespace {

// One thread's quarter of a row.
struct Claim {
  int32_t slot;
  float limit;
  int32_t budget;
};

template <class S>
__device__ inline void list_survivors(const Operands &in, const Search &search, Claim (&claims)[4],
                                      const Scores<S> &scores, int32_t tile) {
  uint32_t survivors[4] = {};
  int count = 0;
#pragma unroll
  for (int r = 0; r < 4; r++) {
    survivors[r] = scores.within(r, claims[r].limit);
    claims[r].budget -= __popc(survivors[r]);
    count += claims[r].budget < 0 ? 0 : __popc(survivors[r]);
  }
  int32_t place = reserve(&search.lists.counts->pairs, count);
#pragma unroll
  for (int r = 0; r < 4; r++) {
    bool has_room = claims[r].budget >= 0;
    for (uint32_t left = has_room ? survivors[r] : 0; left != 0; left &= left - 1) {
      const int32_t position = Scores<S>::position(tile, __ffs(left) - 1);
      has_room = put_pair(search, place++, claims[r].slot, ck_centre_at(in.order, position));
    }
    if (!has_room) {
      crowd(search, claims[r].slot);
      claims[r] = Claim{-1, -INFINITY, 0};
    }
  }
}

// A block owns one row in doubt for each thread. When such rows are too few to fill the card, the
// blocks split the centres as well.
template <class S> __device__ inline void collect_block(const Operands &in, const Search &search) {
  const int32_t count = search.lists.counts->doubts;
  const int32_t row_tiles = (count + S::threads - 1) / S::threads;
  const int64_t n_tiles = ck_ceil_div(in.k, S::centres);
  const auto parts = static_cast<int32_t>(ck_clamp(gridDim.x / max(row_tiles, 1), 1, n_tiles));
  for (int32_t task = blockIdx.x; task < row_tiles * parts; task += gridDim.x) {
    const int32_t item = task / parts * S::threads + threadIdx.x;
    const int32_t part = task % parts;
    const Doubt doubt = search.lists.doubts[min(item, count - 1)];
    // A pair costs about as much as 16 centres do in the dense kernel.
    Claim claims[4];
#pragma unroll
    for (int r = 0; r < 4; r++)
      claims[r] = Claim{from_owner(doubt.slot, r),
                        from_owner(item < count ? doubt.limit : -INFINITY, r), max(4, in.k / 64)};
    const TileRange tiles = {static_cast<int32_t>(n_tiles * part / parts),
                             static_cast<int32_t>(n_tiles * (part + 1) / parts)};
    sweep<S>(in, static_cast<int32_t>(ck_span_row(search.span, doubt.slot)), tiles,
             [&](const Scores<S> &scores, int32_t tile) {
               list_survivors(in, search, claims, scores, tile);
             });
  }
}

template <class S>
__global__ void __launch_bounds__(S::threads, S::blocks)
    collect_kernel(Operands in, Search search) {
  follow();
  if constexpr (S::compiled)
    collect_block<S>(in, search);
  else
    __trap();
}

} // namespace

ck_status collect(const Gpu &gpu, const FilterInput &input, const Search &search) {
  return with_shape(gpu, input.variant, [&](auto shape) {
    using S = decltype(shape);
    return launch_filter<S>(gpu, input, collect_kernel<S>, 2 * S::blocks * gpu.multiprocessors(),
                            search);
  });
}

} // namespace ck
