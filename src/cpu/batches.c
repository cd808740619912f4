// Runs a batch on the CPU, where each thread takes whole problems.
#include "cpu/batches.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/math/plusplus.h"
#include "core/math/problem.h"
#include "core/math/problem_fit.h"
#include "cpu/kernels/table_kernel.h"
#include "cpu/problem_steps.h"
#include "cpu/state.h"

// The most distances in a thread's tables.
enum { MAX_TABLE_CELLS = 1 << 21 };

// A thread does about this much work between two polls, in the units of step_work().
#define WORK_PER_POLL 5e8

// The time of a pass follows this.
static double step_work(double rows, double columns, double k) {
  return (rows + 64) * (columns + 4) * (k + 8);
}

// The same for a round of seeding, which is not written for each instruction set.
static double round_work(int32_t rows, int32_t columns, int32_t k, int32_t n_local_trials) {
  return 4 * ck_round_terms(rows, columns, k, n_local_trials);
}

// Compares the time of all threads for a pass. On shards it has a fixed cost, but a filter that is
// several times as fast for each term. In a batch, threads idle if there are too few problems, and
// a trial finds most distances in the tables. The constants are fitted to
// bench/results/many-cpu.md.
bool ck_cpu_suits_batch(const ck_backend *backend, ck_problem_shape shape) {
  const double threads = backend->threads;
  const double in_batch = step_work(shape.rows, shape.columns, shape.k) *
                          (shape.count < threads ? threads / shape.count : 1) /
                          (shape.is_trial ? 2.5 : 1);
  const double on_shards =
      7.5e5 * threads + 0.16 * shape.rows * (shape.columns + 8) * (shape.k + 64);
  return (int64_t)shape.rows * shape.k <= MAX_TABLE_CELLS && in_batch <= on_shards &&
         round_work(shape.rows, shape.columns, shape.k, shape.n_local_trials) <= WORK_PER_POLL;
}

int64_t ck_cpu_set_bytes(const ck_backend *backend, int32_t rows, int32_t columns) {
  (void)backend;
  return ck_round_up(rows, CK_TABLE_ROWS) * columns * (int64_t)sizeof(double);
}

int64_t ck_cpu_problem_bytes(const ck_backend *backend, int32_t rows, int32_t k, int32_t columns) {
  (void)backend;
  (void)rows;
  (void)k;
  (void)columns;
  return 0;
}

// The last row is repeated to fill the last panel.
static void pack_panels(const ck_row_set *set) {
  for (int32_t row = 0; row < ck_round_up(set->rows, CK_TABLE_ROWS); row++) {
    const double *from = ck_set_row(set, (int32_t)ck_min(row, set->rows - 1));
    const int32_t lane = row % CK_TABLE_ROWS;
    double *to = (double *)set->prepared + (int64_t)(row - lane) * set->columns + lane;
    for (int64_t j = 0; j < set->columns; j++)
      to[j * CK_TABLE_ROWS] = from[j];
  }
}

ck_status ck_cpu_prepare_sets(ck_backend *backend, const ck_row_set *host, const ck_row_set *sets,
                              int32_t count) {
  enum { ROWS = 256 }; // scanned at a time, so that they stay in the cache
  int64_t cells = 0;   // of all sets but one: the work that further threads could take over
  for (int32_t i = 1; i < count; i++)
    cells += (int64_t)host[i].rows * host[i].columns;
  const int32_t threads = ck_cpu_threads(backend, cells, 8);
  CK_PARALLEL_FOR(threads)
  for (int32_t i = 0; i < count; i++) {
    for (int32_t first = 0; first < sets[i].rows; first += ROWS)
      ck_scan_rows(sets + i, first, (int32_t)ck_min(first + ROWS, sets[i].rows));
    pack_panels(sets + i);
  }
  return CK_OK;
}

// A thread's workspace, on cache lines of its own.
typedef struct {
  _Alignas(CK_CACHE_LINE) ck_workspace workspace;
  double work_left; // before the next poll
} thread_state;

static void run_problem(thread_state *thread, ck_problem *problem) {
  if (ck_problem_has_ended(problem) || thread->work_left <= 0)
    return;
  const double work = step_work(problem->set.rows, problem->set.columns, problem->k);
  ck_take_problem(&thread->workspace, problem);
  while (!ck_problem_has_ended(problem) && thread->work_left > 0) {
    thread->work_left -= work;
    if (problem->state.phase == CK_PROBLEM_SEEDING)
      thread->work_left -=
          round_work(problem->set.rows, problem->set.columns, problem->k, problem->n_local_trials);
    ck_run_row_step(&thread->workspace, problem);
    ck_advance_problem(problem);
  }
}

static ck_status run_problems(ck_arena *memory, ck_backend *backend, ck_problem *problems,
                              int32_t count) {
  double work = 0; // of all problems but one, which further threads could take over
  for (int32_t i = 1; i < count; i++)
    work += step_work(problems[i].set.rows, problems[i].set.columns, problems[i].k);
  const int32_t threads = ck_threads_for(backend->threads, 4 * work);
  thread_state *states = ck_arena_alloc(memory, threads, sizeof *states);
  CK_TRY(ck_arena_check(memory, backend->error));
  for (int32_t t = 0; t < threads; t++)
    states[t].workspace = ck_open_workspace(memory, ck_cpu_kernel(backend), problems, count);
  CK_TRY(ck_arena_check(memory, backend->error));
  for (int32_t first = 0; first < count;) {
    CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    for (int32_t t = 0; t < threads; t++)
      states[t].work_left = WORK_PER_POLL;
    CK_PARALLEL_DYNAMIC(threads)
    for (int32_t i = first; i < count; i++)
      run_problem(&states[ck_thread_index()], problems + i);
    while (first < count && ck_problem_has_ended(problems + first))
      first++;
  }
  return CK_OK;
}

ck_status ck_cpu_run_problems(ck_backend *backend, const ck_problem *host, ck_problem *problems,
                              int32_t count) {
  ck_arena memory = {0};
  (void)host;
  const ck_status status = run_problems(&memory, backend, problems, count);
  ck_arena_release(&memory);
  return status;
}
