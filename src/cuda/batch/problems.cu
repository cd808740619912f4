// Runs the problems of a batch. The blocks of a problem run step after step, without the host and
// without waiting for other problems. A problem has one block while there are many. Once there are
// few, several share its rows, and the first of them advances it.
#include "cuda/batch/problems.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/plusplus.h"
#include "core/math/problem.h"
#include "core/math/problem_fit.h"
#include "cuda/batch/distances.cuh"
#include "cuda/batch/rounded.cuh"
#include "cuda/batch/row_steps.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/self_test.cuh"

#include <algorithm>
#include <utility>

namespace ck {

namespace {

struct Launch {
  ck_problem *problems;
  const int32_t *numbers; // of the problems that run, or null for all
  int32_t parts;          // blocks for each problem
  float allowance;
  int64_t cycles; // after which a problem starts no further step
  int32_t
      *unfinished; // a count, and then a list to which the problems that have not ended are added
};

// What the blocks of one problem share, in its `signals`.
struct Signals {
  uint32_t arrivals;
  uint32_t barriers; // that have been passed
  uint32_t goes_on;
};
static_assert(sizeof(Signals) <= CK_PROBLEM_SIGNALS * sizeof(uint32_t));

// Waits for all blocks of a problem, and makes their writes visible. Several blocks are all
// resident, because they are launched cooperatively.
__device__ inline void wait_for_parts(Signals *signals, int32_t parts) {
  __syncthreads();
  if (parts == 1)
    return;
  if (threadIdx.x == 0) {
    const volatile uint32_t &barriers = signals->barriers;
    const uint32_t before = barriers;
    const uint32_t last = parts - 1;
    __threadfence();
    if (atomicInc(&signals->arrivals, last) == last) {
      __threadfence();
      atomicAdd(&signals->barriers, 1);
    }
    while (barriers == before) {
    }
    __threadfence();
  }
  __syncthreads();
}

template <class Value> __device__ inline void copy_by_block(Value *to, const Value *from) {
  static_assert(sizeof(Value) % sizeof(uint64_t) == 0);
  for (size_t i = threadIdx.x; i < sizeof(Value) / sizeof(uint64_t); i += blockDim.x)
    reinterpret_cast<uint64_t *>(to)[i] = reinterpret_cast<const volatile uint64_t *>(from)[i];
  __syncthreads();
}

// Advances a problem until it asks for a row step or has ended. Returns whether to run that step.
static __device__ __noinline__ bool advance(ck_problem *problem, Deadline deadline) {
  while (true) {
    ck_advance_problem(problem);
    const bool has_step = problem->state.step.kind != CK_STEP_NONE;
    const bool stops = __syncthreads_or(ck_problem_has_ended(problem) || deadline.has_passed());
    if (stops || has_step)
      return !stops;
  }
}

// A block works on a copy of its problem in shared memory, since every function reads its fields.
__global__ void __launch_bounds__(max_team_threads, 1) problems_kernel(Launch launch) {
  __shared__ ck_problem problem;
  const int32_t parts = launch.parts;
  const auto part = static_cast<int32_t>(blockIdx.x % parts);
  const int32_t number =
      launch.numbers == nullptr ? blockIdx.x / parts : launch.numbers[blockIdx.x / parts];
  ck_problem *original = launch.problems + number;
  copy_by_block(&problem, original);
  auto *signals = reinterpret_cast<Signals *>(problem.signals);
  const auto warps = static_cast<int32_t>(blockDim.x / warp_size);
  const Deadline deadline(launch.cycles);
  for (bool goes_on = !ck_problem_has_ended(&problem); goes_on;) {
    if (uses_filter(problem.state.step.kind)) {
      prepare_centres(
          problem,
          WarpShare{part * warps + static_cast<int32_t>(threadIdx.x / warp_size), parts * warps});
      wait_for_parts(signals, parts);
    }
    work_on_rows(problem, RowRange(problem.set.rows, parts), launch.allowance);
    wait_for_parts(signals, parts);
    if (part == 0)
      goes_on = advance(&problem, deadline);
    if (part == 0 && (parts > 1 || !goes_on))
      copy_by_block(&original->state, &problem.state);
    if (parts == 1)
      continue;
    if (part == 0 && threadIdx.x == 0)
      signals->goes_on = goes_on;
    wait_for_parts(signals, parts);
    goes_on = *static_cast<volatile uint32_t *>(&signals->goes_on) != 0;
    copy_by_block(&problem.state, &original->state);
  }
  if (part == 0 && threadIdx.x == 0 && !ck_problem_has_ended(&problem))
    launch.unfinished[1 + atomicAdd(launch.unfinished, 1)] = number;
}

// About the cycles that one multiprocessor takes for a pass, if the filter works well.
double pass_cycles(int32_t rows, int32_t columns, int32_t k) {
  return rows * (padded_centres(k) * (0.07 + 0.04 * batch_steps(columns)) + 3);
}

// The most that it takes for a row step, if the filter rules nothing out.
double worst_cycles(const Gpu &gpu, int32_t rows, int32_t columns, int32_t k) {
  return 1.0 * rows * (k + 16) * (columns + 4) * pair_cost(gpu) / double_rate(gpu);
}

// The blocks for each of `count` problems. Each should have enough work to repay the barriers.
int32_t choose_parts(const Gpu &gpu, const ck_problem &largest, int32_t count) {
  constexpr double least_cycles = 1e4;
  const ck_row_set &set = largest.set;
  const double worst = worst_cycles(gpu, set.rows, set.columns, largest.k);
  const double useful = fmax(pass_cycles(set.rows, set.columns, largest.k) / least_cycles,
                             worst / gpu.launch_cycles + 1);
  return static_cast<int32_t>(
      ck_max(1, ck_min(gpu.multiprocessors() / count, static_cast<int64_t>(useful))));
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

ck_status start_problems(const Gpu &gpu, Launch args, int32_t count, int32_t rows) {
  const int64_t blocks = int64_t{count} * args.parts;
  const int threads = choose_threads(gpu, rows, blocks);
  const Grid grid = {blocks, threads, size_t{distance_bytes} * threads / warp_size};
  return args.parts == 1 ? launch(gpu, problems_kernel, grid, args)
                         : launch_cooperative(gpu, problems_kernel, grid, args);
}

// Runs the problems for a while, and then lists those that have not ended and chooses again how to
// share them out. `lists` has room for two counts, each with a list of all problems.
ck_status run_span(Gpu &gpu, const ck_problem &largest, ck_problem *problems, int32_t count,
                   int32_t *lists) {
  constexpr int64_t cycles_between_waits = 1 << 22;
  int32_t *next_list = lists;
  int32_t *other_list = lists + count + 1;
  for (const int32_t *numbers = nullptr; count > 0; std::swap(next_list, other_list)) {
    const int64_t cycles =
        ck_min(cycles_between_waits, gpu.launch_cycles / ck_ceil_div(count, gpu.multiprocessors()));
    const Launch args = {problems, numbers,  choose_parts(gpu, largest, count), step_allowance(gpu),
                         cycles,   next_list};
    CK_TRY(fill(&gpu.base, next_list, 0, sizeof count));
    CK_TRY(start_problems(gpu, args, count, largest.set.rows));
    CK_TRY(download(&gpu.base, &count, next_list, sizeof count));
    CK_TRY(ck_poll_hooks(gpu.base.hooks, gpu.base.error));
    numbers = next_list + 1;
  }
  return CK_OK;
}

} // namespace

// One block draws a start, in double precision, while the problems would take their turns on
// shards. So a batch pays only if its longest round of seeding is shorter than `count` rounds on
// shards, of about 3e5 cycles each. A pass on shards takes at least about 1e5 cycles. Only many
// problems outweigh its better filter if theirs take longer.
bool suits_batch(const ck_backend *backend, ck_problem_shape shape) {
  const Gpu &gpu = gpu_of(backend);
  const double seeding =
      ck_round_terms(shape.rows, shape.columns, shape.k, shape.n_local_trials) / double_rate(gpu);
  if (seeding > fmin(0x1p26, 3e5 * shape.count))
    return false;
  if (worst_cycles(gpu, shape.rows, shape.columns, shape.k) > launch_budget(gpu))
    return false;
  const double cycles = pass_cycles(shape.rows, shape.columns, shape.k);
  return cycles < 2e5 || (shape.count >= 4 && cycles / gpu.multiprocessors() < 1e5);
}

int64_t problem_bytes(const ck_backend *, int32_t rows, int32_t k, int32_t columns) {
  return RoundedCentres::bytes(k, columns) + RowScratch::bytes(rows);
}

ck_status run_problems(ck_backend *backend, const ck_problem *host, ck_problem *problems,
                       int32_t count) {
  Gpu &gpu = gpu_of(backend);
  const auto worst = [&](const ck_problem &problem) {
    const ck_row_set &set = problem.set;
    return worst_cycles(gpu, set.rows, set.columns, problem.k) +
           ck_round_terms(set.rows, set.columns, problem.k, problem.n_local_trials) /
               double_rate(gpu);
  };
  const ck_problem &largest =
      *std::max_element(host, host + count, [&](const ck_problem &a, const ck_problem &b) {
        return worst(a) < worst(b);
      });
  ck_scope scope = ck_scope_open(backend);
  int32_t *lists = CK_ALLOC(&scope, int32_t, 2 * (int64_t{count} + 1));
  if (lists == nullptr)
    return ck_scope_close(&scope, ck_scope_check(&scope));
  return ck_scope_close(&scope, for_each_launch(gpu, count, worst(largest), 1, [&](ck_span span) {
    return run_span(gpu, largest, problems + span.first, static_cast<int32_t>(span.count), lists);
  }));
}

} // namespace ck
