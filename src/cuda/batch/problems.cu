// Runs the problems of a batch. If they are many or short, a block owns a problem and runs it to
// its end, without the host. Otherwise several blocks share each problem, and a launch runs one row
// step of all problems. The block that ends a problem's step last then advances that problem.
#include "cuda/batch/problems.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/plusplus.h"
#include "core/math/problem.h"
#include "core/math/problem_fit.h"
#include "cuda/batch/rounded.cuh"
#include "cuda/batch/row_steps.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/self_test.cuh"

#include <algorithm>

namespace ck {

namespace {

struct Launch {
  ck_problem *problems;
  int32_t parts; // blocks for each problem
  float allowance;
  int64_t cycles;      // after which a block starts nothing more
  int32_t *unfinished; // set unless all problems have ended; may be null
};

__device__ inline WarpShare share_of(const Launch &launch) {
  const auto warps = static_cast<int32_t>(blockDim.x / warp_size);
  return WarpShare{
      static_cast<int32_t>(blockIdx.x % launch.parts * warps + threadIdx.x / warp_size),
      launch.parts * warps};
}

__device__ __noinline__ void advance(ck_problem *problem) {
  ck_advance_problem(problem);
}

// Whether this block is the last of its problem to get here. That one then sees the others' writes.
__device__ inline bool arrives_last(const ck_problem &problem, int32_t parts) {
  __threadfence();
  __syncthreads();
  const uint32_t last = parts - 1;
  const bool is_last =
      __syncthreads_or(threadIdx.x == 0 && atomicInc(problem.arrivals, last) == last);
  __threadfence();
  return is_last;
}

// The first stage of a step, for problems that several blocks share.
__global__ void __launch_bounds__(max_team_threads) centres_kernel(Launch launch) {
  const ck_problem &problem = launch.problems[blockIdx.x / launch.parts];
  if (uses_filter(problem.state.step.kind))
    prepare_centres(problem, share_of(launch));
}

// A block works on a copy of its problem in shared memory, since every function reads its fields.
__global__ void __launch_bounds__(max_team_threads, 1) problems_kernel(Launch launch) {
  __shared__ ck_problem problem;
  ck_problem *original = launch.problems + blockIdx.x / launch.parts;
  if (ck_problem_has_ended(original))
    return;
  for (size_t i = threadIdx.x; i < sizeof problem / sizeof(uint64_t); i += blockDim.x)
    reinterpret_cast<uint64_t *>(&problem)[i] = reinterpret_cast<const uint64_t *>(original)[i];
  __syncthreads();
  const Deadline deadline(launch.cycles);
  const bool alone = launch.parts == 1;
  for (bool is_first = true;; is_first = false) {
    if (alone && uses_filter(problem.state.step.kind)) {
      prepare_centres(problem, share_of(launch));
      __syncthreads();
    }
    work_on_rows(problem, share_of(launch), launch.allowance);
    if (!alone && is_first && !arrives_last(problem, launch.parts))
      return;
    __syncthreads();
    advance(&problem);
    const bool goes_on = alone || problem.state.step.kind == CK_STEP_NONE;
    if (__syncthreads_or(ck_problem_has_ended(&problem) || !goes_on || deadline.has_passed()))
      break;
  }
  if (threadIdx.x != 0)
    return;
  original->state = problem.state;
  if (launch.unfinished != nullptr && !ck_problem_has_ended(&problem))
    *launch.unfinished = 1;
}

// About the cycles that one multiprocessor takes for a pass, if the filter works well.
double pass_cycles(int32_t rows, int32_t columns, int32_t k) {
  return rows * (padded_centres(k) * (0.06 + 0.02 * batch_steps(columns)) + 3);
}

// The most that it takes for a row step, if the filter rules nothing out.
double worst_cycles(const Gpu &gpu, int32_t rows, int32_t columns, int32_t k) {
  return 1.0 * rows * (k + 16) * (columns + 4) * pair_cost(gpu) / double_rate(gpu);
}

// The blocks for each problem. Sharing a problem costs two launches in every step.
int32_t choose_parts(const Gpu &gpu, const ck_problem &largest, int64_t count) {
  constexpr double launch_cycles = 3e4;
  const int32_t rows = largest.set.rows;
  const int64_t multiprocessors = gpu.multiprocessors();
  const double cycles = pass_cycles(rows, largest.set.columns, largest.k);
  const bool shares = cycles * count / multiprocessors + launch_cycles <
                      0.9 * cycles * ck_ceil_div(count, multiprocessors);
  const int64_t for_speed = shares ? ck_max(2, 2 * multiprocessors / count) : 1;
  const auto for_watchdog = static_cast<int64_t>(
      worst_cycles(gpu, rows, largest.set.columns, largest.k) / gpu.launch_cycles + 1);
  return static_cast<int32_t>(ck_min(ck_max(for_speed, for_watchdog), ck_ceil_div(rows, 256)));
}

// A multiprocessor holds max_team_threads threads of this kernel. Small blocks wait less for each
// other, but there must be enough of them.
int choose_threads(const Gpu &gpu, int32_t rows, int64_t blocks) {
  int threads = max_team_threads;
  while (threads > 64 && (threads >= 2 * rows ||
                          blocks * threads >= 3 * gpu.multiprocessors() * max_team_threads / 2))
    threads /= 2;
  return threads;
}

ck_status run_span(Gpu &gpu, const ck_problem &largest, ck_problem *problems, int64_t count,
                   int32_t *unfinished) {
  constexpr int64_t steps_between_waits = 8;
  const int32_t parts = choose_parts(gpu, largest, count);
  const int threads = choose_threads(gpu, largest.set.rows / parts + 1, count * parts);
  const Grid grid = {count * parts, threads};
  const double worst = count * worst_cycles(gpu, largest.set.rows, largest.set.columns, largest.k);
  const int64_t launches = parts == 1 ? 1
                                      : ck_clamp(static_cast<int64_t>(launch_budget(gpu) / worst),
                                                 1, steps_between_waits);
  const int64_t waves = ck_ceil_div(count, gpu.multiprocessors());
  Launch args = {problems, parts, step_allowance(gpu), gpu.launch_cycles / waves / launches,
                 nullptr};
  return until_finished(gpu, unfinished, [&] {
    for (int64_t i = 1; i <= launches; i++) {
      args.unfinished = i == launches ? unfinished : nullptr;
      if (parts > 1)
        CK_TRY(launch(gpu, centres_kernel, grid, args));
      CK_TRY(launch(gpu, problems_kernel, grid, args));
    }
    return CK_OK;
  });
}

} // namespace

// One block draws a start, in double precision, so its longest round must be short. Beyond that, a
// pass on shards takes at least about 1e5 cycles, and only many problems outweigh its better
// filter.
bool suits_batch(const ck_backend *backend, ck_problem_shape shape) {
  const Gpu &gpu = gpu_of(backend);
  const ck_pool_size size =
      ck_size_pool(shape.rows, (shape.k + 1) / 2, shape.k, ck_local_trials(0, shape.k));
  const double seeding = 1.0 * size.proposals * size.pool * (shape.columns + 8) / double_rate(gpu);
  if (shape.seeds && seeding > fmin(0x1p26, 2e6 * shape.count))
    return false;
  const double cycles = pass_cycles(shape.rows, shape.columns, shape.k);
  return cycles < 5e4 || (shape.count >= 4 && cycles / gpu.multiprocessors() < 1e5);
}

int64_t problem_bytes(const ck_backend *, int32_t k, int32_t columns) {
  return RoundedCentres::bytes(k, columns);
}

ck_status run_problems(ck_backend *backend, const ck_problem *host, ck_problem *problems,
                       int32_t count) {
  Gpu &gpu = gpu_of(backend);
  const auto worst = [&](const ck_problem &problem) {
    return worst_cycles(gpu, problem.set.rows, problem.set.columns, problem.k);
  };
  const ck_problem &largest =
      *std::max_element(host, host + count, [&](const ck_problem &a, const ck_problem &b) {
        return worst(a) < worst(b);
      });
  ck_scope scope = ck_scope_open(backend);
  int32_t *unfinished = CK_ALLOC(&scope, int32_t, 1);
  if (unfinished == nullptr)
    return ck_scope_close(&scope, ck_scope_check(&scope));
  return ck_scope_close(&scope, for_each_launch(gpu, count, worst(largest), 1, [&](ck_span span) {
    return run_span(gpu, largest, problems + span.first, span.count, unfinished);
  }));
}

} // namespace ck
