// Folds runs of cells of a strided array, in double precision and in an order that only the shape
// and the card decide.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "cuda/array/vector_io.cuh"

#include <type_traits>

namespace ck {
namespace {

constexpr int threads = 256;
constexpr int in_flight = 4;

// The job counts in packs. They lie along a run, or if `across` hold a cell of several runs.
struct Plan {
  ck_reduction job;
  bool across;
  int lanes;     // threads of a block that share a run
  int64_t parts; // blocks that share a run; each writes a copy of the results of its own
  int64_t results;
  int64_t result_step; // between those of one pack
};

// Choosing between whole words keeps the compiler from giving each half a register of its own.
template <class Packed> __device__ inline Packed load_or_zeros(const Packed *from, bool there) {
  using Words = std::conditional_t<sizeof(Packed) == sizeof(uint4), uint4, Packed>;
  const Words words = there ? *reinterpret_cast<const Words *>(from) : Words{};
  Packed pack;
  memcpy(&pack, &words, sizeof pack);
  return pack;
}

// Adds up to `in_flight` packs, one in every `gap` of the `left` that remain, unless a NaN among
// them calls for R's rules. A sum that is NA stays so: additions of doubles keep a NaN's payload.
template <class Packed>
__device__ inline bool add_quickly(const Packed *first, int64_t apart, int gap, int64_t left,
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

// A block owns threads / lanes runs. Neighbouring threads read neighbouring packs, whichever way
// these lie.
template <class Packed>
__global__ void __launch_bounds__(threads, 4) reduce_kernel(const __grid_constant__ Plan plan) {
  __shared__ double shared[threads * Packed::count];
  const ck_reduction &job = plan.job;
  const int width = threads / plan.lanes;
  const int lane = plan.across ? threadIdx.x / width : threadIdx.x % plan.lanes;
  const int column = plan.across ? threadIdx.x % width : threadIdx.x / plan.lanes;
  const int64_t run = int64_t{blockIdx.x} * width + column;
  int64_t offsets[CK_LOOP_VIEWS];
  ck_loop_offsets(&job.loop, run, offsets);
  const int64_t length = run < job.loop.count ? job.length : 0;
  const int first = blockIdx.y * plan.lanes + lane;
  const int gap = plan.lanes * gridDim.y;
  const int64_t apart = gap * job.step;
  const Packed *next = static_cast<const Packed *>(job.in.data) + offsets[0] + first * job.step;

  double folded[Packed::count];
  for (double &value : folded)
    value = ck_fold_start(job.op);
  for (int64_t left = length - first; left > 0;
       left -= in_flight * gap, next += in_flight * apart) {
    if (job.op == CK_OP_ADD && add_quickly(next, apart, gap, left, folded))
      continue;
#pragma unroll 1
    for (int j = 0; j < in_flight && j * gap < left; j++) {
      const Packed pack = next[j * apart];
#pragma unroll
      for (int i = 0; i < Packed::count; i++)
        folded[i] = ck_fold(job.op, folded[i], widen(pack.cells[i]), job.skip_na);
    }
  }

#pragma unroll
  for (int i = 1; i < Packed::count; i++)
    folded[0] = plan.across ? folded[0] : ck_fold(job.op, folded[0], folded[i], false);
  // Each lane has a row of the block's results, and all threads fold the rows in halves.
  const int owned = plan.across ? Packed::count : 1;
  const int row = owned * width;
#pragma unroll
  for (int i = 0; i < Packed::count; i++)
    if (i < owned)
      shared[lane * row + i * width + column] = folded[i];
  __syncthreads();
#pragma unroll 1
  for (int half = plan.lanes / 2 * row; half >= row; half /= 2) {
#pragma unroll 1
    for (int at = threadIdx.x; at < half; at += threads)
      shared[at] = ck_fold(job.op, shared[at], shared[at + half], false);
    __syncthreads();
  }
#pragma unroll 1
  for (int i = lane; i < owned && length > 0; i += plan.lanes)
    ck_cell_write(job.out.data, job.out.type,
                  blockIdx.y * plan.results + offsets[1] + i * plan.result_step,
                  shared[i * width + column]);
}

// Restates the job in packs of `count` cells, if they all start at a pack's boundary.
bool count_in_packs(Plan &plan, int count) {
  ck_reduction job = plan.job;
  int64_t &extent = plan.across ? job.loop.dim[0] : job.length;
  int64_t &unit = plan.across ? job.loop.stride[0][0] : job.step;
  if (unit != 1 || !starts_pack(job.in.data))
    return false;
  unit = count;
  bool whole = true;
  const auto divide = [&](int64_t &cells) {
    whole = whole && cells % count == 0;
    cells /= count;
  };
  divide(extent);
  divide(job.step);
  for (int axis = 0; axis < job.loop.rank; axis++)
    divide(job.loop.stride[0][axis]);
  if (plan.across) {
    divide(job.loop.count);
    job.loop.stride[1][0] *= count;
  }
  if (whole)
    plan.job = job;
  return whole;
}

template <class Cell> auto choose_kernel(bool packed) {
  return packed ? reduce_kernel<Pack<Cell>> : reduce_kernel<Pack<Cell, 1>>;
}

// Gives a thread several rounds of loads, and the card a few waves of blocks. Sums of whole packs
// fill the memory bus with one wave, if their blocks nearly fill that, and so end sooner. Returns
// the blocks that the runs need.
int64_t share_out(const Gpu &gpu, Plan &plan, bool packed) {
  const ck_reduction &job = plan.job;
  const int most_lanes = plan.across ? threads / lanes_for(job.loop.count) : threads;
  const int64_t wave = 4 * gpu.multiprocessors();
  const auto wants_lanes = [&] {
    const bool fills_card = job.loop.count * plan.lanes >= 2 * wave * threads;
    const bool fits_grid = job.loop.count * 2 * plan.lanes / threads < INT32_MAX;
    return plan.lanes * 4 * in_flight < job.length && fits_grid &&
           (plan.across || plan.lanes < warp_size || !fills_card);
  };
  plan.lanes = 1;
  while (plan.lanes < most_lanes && wants_lanes())
    plan.lanes *= 2;
  const int64_t blocks = ck_ceil_div(job.loop.count, threads / plan.lanes);
  const int waves = packed && job.op == CK_OP_ADD && 8 * blocks <= wave ? 1 : 4;
  plan.parts =
      ck_clamp(job.length / (plan.lanes * 8 * in_flight), 1, ck_max(waves * wave / blocks, 1));
  return blocks;
}

ck_status reduce_in(ck_scope *scope, const ck_reduction &job) {
  const Gpu &gpu = gpu_of(scope->backend);
  Plan plan = {job, ck_folds_across(&job), 1, 1, job.loop.count, job.loop.stride[1][0]};
  const bool packed = count_in_packs(plan, pack_bytes / ck_dtype_size(job.in.type));
  const auto kernel = job.in.type == CK_DTYPE_DOUBLE   ? choose_kernel<double>(packed)
                      : job.in.type == CK_DTYPE_SINGLE ? choose_kernel<float>(packed)
                      : job.in.type == CK_DTYPE_HALF   ? choose_kernel<ck_half>(packed)
                                                       : choose_kernel<int32_t>(packed);
  const int64_t blocks = share_out(gpu, plan, packed);
  if (plan.parts > 1)
    plan.job.out =
        ck_operand{CK_ALLOC(scope, double, plan.parts *plan.results), 0, CK_DTYPE_DOUBLE};
  CK_TRY(ck_scope_check(scope));
  kernel<<<dim3(blocks, plan.parts), threads, 0, gpu.stream()>>>(plan);
  CK_TRY(check(gpu.base.error, cudaGetLastError(), CK_ERROR_RUNTIME, "starting a kernel"));
  if (plan.parts == 1)
    return CK_OK;
  const ck_loop each = {plan.results, 1, {plan.results}, {{1}, {1}}};
  return reduce_in(scope, {job.op, false, plan.parts, plan.results, each, plan.job.out, job.out});
}

} // namespace

ck_status reduce(ck_backend *backend, const ck_reduction *job) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, reduce_in(&scope, *job));
}

} // namespace ck
