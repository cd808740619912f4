// Reduces runs of cells of a strided array, in double precision and in an order that depends only
// on the array's layout and on the device.
#include "cuda/array/reduce.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "cuda/array/vector_io.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/runtime/error.cuh"

#include <type_traits>

namespace ck {
namespace {

constexpr int threads = 256;
constexpr int in_flight = 4;

// How threads share a reduction. `args` counts in packs, which lie along a run or, if `across`,
// have one cell of each of several runs.
struct Plan {
  ck_reduction args;
  bool across;
  int run_threads; // threads of a block that share a run
  int64_t splits;  // blocks that share a run; each writes partial results of its own
  int64_t results;
  int64_t result_step; // between the results of one pack
};

// Choosing between whole words keeps the compiler from giving each half a register of its own.
template <class Packed> __device__ inline Packed load_or_zeros(const Packed *from, bool there) {
  using Words = std::conditional_t<sizeof(Packed) == sizeof(uint4), uint4, Packed>;
  const Words words = there ? *reinterpret_cast<const Words *>(from) : Words{};
  Packed pack;
  memcpy(&pack, &words, sizeof pack);
  return pack;
}

// Adds up to `in_flight` packs to `sums`: one in every `gap` of the `left` that remain. If there is
// a NaN among them, it adds nothing and returns false, so that the caller applies R's rules for NA.
// A sum that is NA already stays so, since additions of doubles keep a NaN's payload.
template <class Packed>
__device__ inline bool add_without_nan(const Packed *first, int64_t apart, int gap, int64_t left,
                                       double (&sums)[Packed::count]) {
  Packed packs[in_flight];
#pragma unroll
  for (int j = 0; j < in_flight; j++)
    packs[j] = load_or_zeros(first + j * apart, j == 0 || j * gap < left);
  // Widening to doubles would take longer than reading halves does.
  std::conditional_t<sizeof packs[0].cells[0] == 2, float, double> added[Packed::count];
  bool missing = false;
#pragma unroll
  for (int i = 0; i < Packed::count; i++) {
    added[i] = number(packs[0].cells[i]);
#pragma unroll
    for (int j = 1; j < in_flight; j++)
      added[i] += number(packs[j].cells[i]);
    missing |= isnan(added[i]);
  }
  if (missing)
    return false;
#pragma unroll
  for (int i = 0; i < Packed::count; i++)
    sums[i] += added[i];
  return true;
}

// A block owns threads / run_threads runs, or one split of them. The threads of a run take its
// packs in turn. Threads are arranged so that neighbouring threads read neighbouring packs, whether
// these lie along a run or across runs.
template <class Packed>
__global__ void __launch_bounds__(threads, 4) reduce_kernel(const __grid_constant__ Plan plan) {
  __shared__ double shared[threads * Packed::count];
  const ck_reduction &args = plan.args;
  const int width = threads / plan.run_threads;
  const int member = plan.across ? threadIdx.x / width : threadIdx.x % plan.run_threads;
  const int column = plan.across ? threadIdx.x % width : threadIdx.x / plan.run_threads;
  const int64_t run = int64_t{blockIdx.x} * width + column;
  int64_t offsets[CK_LOOP_VIEWS];
  ck_loop_offsets(&args.loop, run, offsets);
  const int64_t length = run < args.loop.count ? args.length : 0;
  const int first = blockIdx.y * plan.run_threads + member;
  const int gap = plan.run_threads * gridDim.y;
  const int64_t apart = gap * args.step;
  const Packed *next = static_cast<const Packed *>(args.in.data) + offsets[0] + first * args.step;

  double folded[Packed::count];
  for (double &value : folded)
    value = ck_fold_start(args.op);
  for (int64_t left = length - first; left > 0;
       left -= in_flight * gap, next += in_flight * apart) {
    if (args.op == CK_OP_ADD && add_without_nan(next, apart, gap, left, folded))
      continue;
#pragma unroll 1
    for (int j = 0; j < in_flight && j * gap < left; j++) {
      const Packed pack = next[j * apart];
#pragma unroll
      for (int i = 0; i < Packed::count; i++)
        folded[i] = ck_fold(args.op, folded[i], widen(pack.cells[i]), args.skip_na);
    }
  }

#pragma unroll
  for (int i = 1; i < Packed::count; i++)
    folded[0] = plan.across ? folded[0] : ck_fold(args.op, folded[0], folded[i], false);
  // Each thread of a run writes to its own row of `shared`, and the block then reduces the rows as
  // a tree.
  const int owned = plan.across ? Packed::count : 1;
  const int row = owned * width;
#pragma unroll
  for (int i = 0; i < Packed::count; i++)
    if (i < owned)
      shared[member * row + i * width + column] = folded[i];
  __syncthreads();
#pragma unroll 1
  for (int half = plan.run_threads / 2 * row; half >= row; half /= 2) {
#pragma unroll 1
    for (int at = threadIdx.x; at < half; at += threads)
      shared[at] = ck_fold(args.op, shared[at], shared[at + half], false);
    __syncthreads();
  }
#pragma unroll 1
  for (int i = member; i < owned && length > 0; i += plan.run_threads)
    ck_operand_write(&args.out, blockIdx.y * plan.results + offsets[1] + i * plan.result_step,
                     shared[i * width + column]);
}

// Restates the reduction in packs of `count` cells, and returns true, if all packs are whole and
// aligned.
bool count_in_packs(Plan &plan, int count) {
  ck_reduction args = plan.args;
  int64_t &extent = plan.across ? args.loop.dim[0] : args.length;
  int64_t &unit = plan.across ? args.loop.stride[0][0] : args.step;
  if (unit != 1 || !starts_pack(args.in.data))
    return false;
  unit = count;
  bool whole = true;
  const auto divide = [&](int64_t &cells) {
    whole = whole && cells % count == 0;
    cells /= count;
  };
  divide(extent);
  divide(args.step);
  for (int axis = 0; axis < args.loop.rank; axis++)
    divide(args.loop.stride[0][axis]);
  if (plan.across) {
    divide(args.loop.count);
    args.loop.stride[1][0] *= count;
  }
  if (whole)
    plan.args = args;
  return whole;
}

template <class Cell> auto choose_kernel(bool packed) {
  return packed ? reduce_kernel<Pack<Cell>> : reduce_kernel<Pack<Cell, 1>>;
}

// Chooses the threads and the splits of a run, so that a thread has several rounds of loads and the
// device a few waves of blocks. Sums of whole packs saturate the memory bus with one wave, if their
// blocks nearly fill it, and end sooner that way. Returns the number of blocks in one split.
int64_t choose_split(const Gpu &gpu, Plan &plan, bool packed) {
  const ck_reduction &args = plan.args;
  const int max_run_threads = plan.across ? threads / lanes_for(args.loop.count) : threads;
  const int64_t wave = 4 * gpu.multiprocessors();
  const auto wants_threads = [&] {
    const bool fills_device = args.loop.count * plan.run_threads >= 2 * wave * threads;
    const bool fits_grid = args.loop.count * 2 * plan.run_threads / threads < INT32_MAX;
    return plan.run_threads * 4 * in_flight < args.length && fits_grid &&
           (plan.across || plan.run_threads < warp_size || !fills_device);
  };
  plan.run_threads = 1;
  while (plan.run_threads < max_run_threads && wants_threads())
    plan.run_threads *= 2;
  const int64_t blocks = ck_ceil_div(args.loop.count, threads / plan.run_threads);
  const int waves = packed && args.op == CK_OP_ADD && 8 * blocks <= wave ? 1 : 4;
  plan.splits = ck_clamp(args.length / (plan.run_threads * 8 * in_flight), 1,
                         ck_max(waves * wave / blocks, 1));
  return blocks;
}

ck_status reduce_in(ck_scope *scope, const ck_reduction &args) {
  const Gpu &gpu = gpu_of(scope->backend);
  Plan plan = {args, ck_folds_across(&args), 1, 1, args.loop.count, args.loop.stride[1][0]};
  const bool packed = count_in_packs(plan, pack_bytes / ck_dtype_size(args.in.type));
  const auto kernel = args.in.type == CK_DTYPE_DOUBLE   ? choose_kernel<double>(packed)
                      : args.in.type == CK_DTYPE_SINGLE ? choose_kernel<float>(packed)
                      : args.in.type == CK_DTYPE_HALF   ? choose_kernel<ck_half>(packed)
                                                        : choose_kernel<int32_t>(packed);
  const int64_t blocks = choose_split(gpu, plan, packed);
  if (plan.splits > 1)
    plan.args.out =
        ck_operand{CK_ALLOC(scope, double, plan.splits *plan.results), 0, CK_DTYPE_DOUBLE, nullptr};
  CK_TRY(ck_scope_check(scope));
  kernel<<<dim3(blocks, plan.splits), threads, 0, gpu.stream()>>>(plan);
  CK_TRY(check(gpu.base.error, cudaGetLastError(), CK_ERROR_RUNTIME, "starting a kernel"));
  if (plan.splits == 1)
    return CK_OK;
  const ck_loop each = {plan.results, 1, {plan.results}, {{1}, {1}}};
  return reduce_in(scope,
                   {args.op, false, plan.splits, plan.results, each, plan.args.out, args.out});
}

} // namespace

ck_status reduce(ck_backend *backend, const ck_reduction *args) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, reduce_in(&scope, *args));
}

} // namespace ck
