// Folds runs of cells of a strided array, in double precision and in an order that only the shape
// and the card decide.
#include "packs.cuh"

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

// Adds `in_flight` packs, unless a NaN turns up and calls for R's rules.
template <class Packed>
__device__ inline bool add_quickly(const Packed *first, int64_t apart,
                                   double (&sums)[Packed::count]) {
  Packed packs[in_flight];
#pragma unroll
  for (int j = 0; j < in_flight; j++)
    packs[j] = first[j * apart];
  double next[Packed::count];
  bool missing = false;
#pragma unroll
  for (int i = 0; i < Packed::count; i++) {
    // Widening to doubles would take longer than reading halves does.
    std::conditional_t<sizeof packs[0].cells[0] == 2, float, double> sum =
        number(packs[0].cells[i]);
#pragma unroll
    for (int j = 1; j < in_flight; j++)
      sum += number(packs[j].cells[i]);
    next[i] = sums[i] + sum;
    missing |= isnan(next[i]);
  }
#pragma unroll
  for (int i = 0; i < Packed::count; i++)
    sums[i] = missing ? sums[i] : next[i];
  return !missing;
}

// A block owns threads / lanes runs. Neighbouring threads read neighbouring packs, whichever way
// these lie.
template <class Packed>
__global__ void __launch_bounds__(threads, 4) reduce_kernel(const __grid_constant__ Plan plan) {
  __shared__ double shared[threads];
  const ck_reduction &job = plan.job;
  const int width = threads / plan.lanes;
  const int lane = plan.across ? threadIdx.x / width : threadIdx.x % plan.lanes;
  const int64_t run =
      int64_t{blockIdx.x} * width + (plan.across ? threadIdx.x % width : threadIdx.x / plan.lanes);
  int64_t offsets[CK_LOOP_VIEWS];
  ck_loop_offsets(&job.loop, run, offsets);
  const Packed *packs = static_cast<const Packed *>(job.in.data) + offsets[0];
  const int64_t length = run < job.loop.count ? job.length : 0;
  const int64_t gap = plan.lanes * plan.parts;

  double folded[Packed::count];
  for (double &value : folded)
    value = ck_fold_start(job.op);
  for (int64_t first = blockIdx.y * plan.lanes + lane; first < length; first += in_flight * gap) {
    if (job.op == CK_OP_ADD && first + (in_flight - 1) * gap < length &&
        add_quickly(packs + first * job.step, gap * job.step, folded))
      continue;
#pragma unroll 1
    for (int64_t at = first; at < ck_min(length, first + in_flight * gap); at += gap) {
      const Packed pack = packs[at * job.step];
#pragma unroll
      for (int i = 0; i < Packed::count; i++)
        folded[i] = ck_fold(job.op, folded[i], widen(pack.cells[i]), job.skip_na);
    }
  }

#pragma unroll
  for (int i = 1; i < Packed::count; i++)
    folded[0] = plan.across ? folded[0] : ck_fold(job.op, folded[0], folded[i], false);
#pragma unroll 1
  for (int i = 0; i < (plan.across ? Packed::count : 1); i++) {
    double value = folded[0];
#pragma unroll
    for (int j = 1; j < Packed::count; j++)
      folded[j - 1] = folded[j];
#pragma unroll 1
    for (int half = plan.lanes / 2; half > 0; half /= 2) {
      if (lane >= half && lane < 2 * half)
        shared[threadIdx.x] = value;
      __syncthreads();
      if (lane < half)
        value =
            ck_fold(job.op, value, shared[threadIdx.x + half * (plan.across ? width : 1)], false);
    }
    if (lane == 0 && length > 0)
      ck_cell_write(job.out.data, job.out.type,
                    blockIdx.y * plan.results + offsets[1] + i * plan.result_step, value);
    __syncthreads();
  }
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

template <class Cell> auto choose_kernel(Plan &plan) {
  return count_in_packs(plan, Pack<Cell>::count) ? reduce_kernel<Pack<Cell>>
                                                 : reduce_kernel<Pack<Cell, 1>>;
}

// Gives a thread several rounds of loads, and the card a few waves of blocks. Returns the blocks
// that the runs need.
int64_t share_out(const Gpu &gpu, Plan &plan) {
  const ck_reduction &job = plan.job;
  const int most_lanes = plan.across ? threads / lanes_for(job.loop.count) : threads;
  const int64_t wave = 4 * gpu.multiprocessors();
  const auto wants_lanes = [&] {
    const bool fills_card = job.loop.count * plan.lanes >= 2 * wave * threads;
    return plan.lanes * 4 * in_flight < job.length &&
           (plan.across || plan.lanes < warp_size || !fills_card);
  };
  plan.lanes = 1;
  while (plan.lanes < most_lanes && wants_lanes())
    plan.lanes *= 2;
  const int64_t blocks = ck_ceil_div(job.loop.count, threads / plan.lanes);
  plan.parts = ck_clamp(job.length / (plan.lanes * 8 * in_flight), 1, ck_max(4 * wave / blocks, 1));
  return blocks;
}

ck_status reduce_in(ck_scope *scope, const ck_reduction &job) {
  const Gpu &gpu = gpu_of(scope->backend);
  Plan plan = {job, ck_folds_across(&job), 1, 1, job.loop.count, job.loop.stride[1][0]};
  const auto kernel = job.in.type == CK_CELL_DOUBLE   ? choose_kernel<double>(plan)
                      : job.in.type == CK_CELL_SINGLE ? choose_kernel<float>(plan)
                      : job.in.type == CK_CELL_HALF   ? choose_kernel<ck_half>(plan)
                                                      : choose_kernel<int32_t>(plan);
  const int64_t blocks = share_out(gpu, plan);
  if (plan.parts > 1)
    plan.job.out = ck_operand{CK_TAKE(scope, double, plan.parts *plan.results), 0, CK_CELL_DOUBLE};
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
