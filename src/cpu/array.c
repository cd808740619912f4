// The operations on strided arrays. Cells are converted to doubles in short runs, so that type and
// operator can be chosen once for a run.
#include "cpu/array.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "cpu/state.h"

// Two runs of doubles fit well inside the first-level cache.
enum { RUN = 512 };

// A cell takes from 1 to 100 ns, so this is at most a tenth of a second.
enum { CELLS_BETWEEN_POLLS = 1 << 20 };

// The reference BLAS, which R has by default, does this many multiply-adds in about a third of a
// second. Smaller blocks would slow a BLAS that has many threads.
#define TERMS_BETWEEN_POLLS 0x1p29

// A block of a product keeps at least half as many rows and columns, if the product has them.
enum { SHORT_SIDE = 128 };

static ck_blas blas;

void ck_cpu_use_blas(ck_blas multiply) {
  blas = multiply;
}

// Lets the threads of a loop stop on an interrupt. Only the calling thread counts its cells and
// polls. Its share is as long as any other's, since the loops have a static schedule.
typedef struct {
  ck_backend *backend;
  _Atomic bool interrupted;
  _Alignas(64) int64_t cells; // since the last poll; in a cache line that other threads do not read
} poller;

// Call it before working on `cells` more cells.
static bool may_go_on(poller *polls, int64_t cells) {
  if (polls->interrupted)
    return false;
  if (polls->backend->hooks == NULL || ck_thread_index() != 0)
    return true;
  polls->cells += cells;
  if (polls->cells >= CELLS_BETWEEN_POLLS) {
    polls->cells = 0;
    polls->interrupted = ck_poll_hooks(polls->backend->hooks, polls->backend->error) != CK_OK;
  }
  return !polls->interrupted;
}

static ck_status outcome(const poller *polls) {
  return polls->interrupted ? CK_INTERRUPTED : CK_OK;
}

static void read_run(const ck_operand *operand, int64_t at, int64_t stride, int64_t count,
                     double *run) {
  if (operand->data != NULL && operand->type == CK_DTYPE_DOUBLE && stride == 1) {
    memcpy(run, (const double *)operand->data + at, (size_t)count * sizeof *run);
    return;
  }
  const ck_operand own = *operand;
  for (int64_t i = 0; i < count; i++)
    run[i] = ck_operand_read(&own, at + i * stride);
}

static inline void apply_plain(ck_operator op, double *a, const double *b, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    a[i] = ck_plain(op, a[i], b[i]);
}

static void apply(ck_operator op, double *a, const double *b, int64_t count) {
  if (op == CK_OP_ADD)
    apply_plain(CK_OP_ADD, a, b, count);
  else if (op == CK_OP_SUBTRACT)
    apply_plain(CK_OP_SUBTRACT, a, b, count);
  else if (op == CK_OP_MULTIPLY)
    apply_plain(CK_OP_MULTIPLY, a, b, count);
  else if (ck_is_maths(op))
    for (int64_t i = 0; i < count; i++)
      a[i] = ck_maths(op, a[i], b[i]);
  else if (op != CK_OP_COPY)
    apply_plain(op, a, b, count);
}

// Consecutive steps along a loop's first axis, with each view's offset at the first of them.
typedef struct {
  int64_t count;
  int64_t offsets[CK_LOOP_VIEWS];
} loop_run;

static int64_t count_runs(const ck_loop *loop, int64_t most) {
  return loop->count / loop->dim[0] * ck_ceil_div(loop->dim[0], most);
}

static loop_run find_run(const ck_loop *loop, int64_t most, int64_t index) {
  const int64_t along = ck_ceil_div(loop->dim[0], most);
  const int64_t first = index % along * most;
  loop_run run = {.count = ck_min(most, loop->dim[0] - first)};
  ck_loop_offsets(loop, index / along * loop->dim[0] + first, run.offsets);
  return run;
}

static void map_run(const ck_map *args, loop_run run) {
  const ck_loop *loop = &args->loop;
  const ck_operand out = args->out;
  double a[RUN];
  double b[RUN];
  read_run(&args->a, run.offsets[1], loop->stride[1][0], run.count, a);
  read_run(&args->b, run.offsets[2], loop->stride[2][0], run.count, b);
  apply(args->op, a, b, run.count);
  for (int64_t i = 0; i < run.count; i++)
    if (ck_writes(args->op, b[i]))
      ck_operand_write(&out, run.offsets[0] + i * loop->stride[0][0], a[i]);
}

ck_status ck_cpu_map(ck_backend *backend, const ck_map *args) {
  const ck_loop *loop = &args->loop;
  const int64_t runs = count_runs(loop, RUN);
  const int32_t threads = ck_cpu_threads(backend, loop->count, ck_is_maths(args->op) ? 16 : 2);
  poller polls = {.backend = backend};
  CK_PARALLEL_FOR(threads)
  for (int64_t index = 0; index < runs; index++)
    if (may_go_on(&polls, ck_min(RUN, loop->dim[0])))
      map_run(args, find_run(loop, RUN, index));
  return outcome(&polls);
}

// Folds the cells of one result pairwise, which keeps the rounding error of a long sum small.
static double fold_along(const ck_reduction *args, int64_t at, int64_t length, poller *polls) {
  if (!may_go_on(polls, length > RUN ? 0 : length))
    return 0;
  if (length > RUN) {
    const int64_t half = length / 2;
    return ck_fold(args->op, fold_along(args, at, half, polls),
                   fold_along(args, at + half * args->step, length - half, polls), false);
  }
  double cells[RUN];
  double result = ck_fold_start(args->op);
  read_run(&args->in, at, args->step, length, cells);
  for (int64_t i = 0; i < length; i++)
    result = ck_fold(args->op, result, cells[i], args->skip_na);
  return result;
}

// Folds a run of results at once. It is for when ck_folds_across() holds, and reads memory in
// order.
static void fold_across(const ck_reduction *args, loop_run run, double *results, poller *polls) {
  double cells[RUN];
  for (int64_t i = 0; i < run.count; i++)
    results[i] = ck_fold_start(args->op);
  for (int64_t j = 0; j < args->length && may_go_on(polls, run.count); j++) {
    read_run(&args->in, run.offsets[0] + j * args->step, args->loop.stride[0][0], run.count, cells);
    for (int64_t i = 0; i < run.count; i++)
      results[i] = ck_fold(args->op, results[i], cells[i], args->skip_na);
  }
}

ck_status ck_cpu_reduce(ck_backend *backend, const ck_reduction *args) {
  const ck_loop *loop = &args->loop;
  const bool across = ck_folds_across(args);
  const int64_t runs = count_runs(loop, across ? RUN : 1);
  const int32_t threads = ck_cpu_threads(backend, loop->count * args->length, 2);
  poller polls = {.backend = backend};
  CK_PARALLEL_FOR(threads)
  for (int64_t index = 0; index < runs; index++) {
    if (polls.interrupted)
      continue;
    const loop_run run = find_run(loop, across ? RUN : 1, index);
    double results[RUN];
    if (across)
      fold_across(args, run, results, &polls);
    for (int64_t i = 0; i < run.count; i++)
      ck_operand_write(&args->out, run.offsets[1] + i * loop->stride[1][0],
                       across ? results[i]
                              : fold_along(args, run.offsets[0], args->length, &polls));
  }
  return outcome(&polls);
}

// One thread scatters to repeated positions, so that the last value is written last.
ck_status ck_cpu_gather_scatter(ck_backend *backend, const ck_gather_args *args) {
  const int64_t count = args->loop.count;
  const int32_t threads = args->repeats ? 1 : ck_cpu_threads(backend, count, 16);
  poller polls = {.backend = backend};
  CK_PARALLEL_FOR(threads)
  for (int64_t first = 0; first < count; first += RUN)
    if (may_go_on(&polls, RUN))
      for (int64_t step = first; step < ck_min(first + RUN, count); step++)
        ck_gather_scatter_cell(args, step);
  return outcome(&polls);
}

ck_status ck_cpu_select(ck_backend *backend, const ck_select_args *args) {
  poller polls = {.backend = backend};
  double *next = args->positions;
  for (int64_t first = 0; first < args->count && may_go_on(&polls, RUN); first += RUN)
    for (int64_t at = first; at < ck_min(first + RUN, args->count); at++)
      if (args->mask[at] != 0)
        *next++ = ck_selected_position(args->mask, at);
  return outcome(&polls);
}

// Moves a matrix's first cell down by `rows`, and to the right by `columns`.
static void skip(ck_gemm_operand *matrix, int64_t rows, int64_t columns) {
  const int64_t lead = matrix->lead;
  matrix->data =
      (double *)matrix->data + (matrix->transposed ? rows * lead + columns : rows + columns * lead);
}

// BLAS cannot be interrupted, so the product is halved until a block is short enough. The sums are
// cut only when the result is small: otherwise each is added up as in a single call. The blocks
// depend on the sizes alone, so that a product's last bits do not vary between runs.
static ck_status multiply_in_blocks(ck_backend *backend, const ck_gemm_args *args) {
  if ((double)args->m * args->n * args->k <= TERMS_BETWEEN_POLLS) {
    blas(args);
    return CK_OK;
  }
  ck_gemm_args first = *args;
  ck_gemm_args second = *args;
  if (ck_max(args->m, args->n) <= SHORT_SIDE) {
    first.k /= 2;
    second.k -= first.k;
    second.beta = 1;
    skip(&second.a, 0, first.k);
    skip(&second.b, first.k, 0);
  } else if (args->m > args->n) {
    first.m /= 2;
    second.m -= first.m;
    skip(&second.a, first.m, 0);
    skip(&second.c, first.m, 0);
  } else {
    first.n /= 2;
    second.n -= first.n;
    skip(&second.b, 0, first.n);
    skip(&second.c, 0, first.n);
  }
  CK_TRY(multiply_in_blocks(backend, &first));
  if (backend->hooks != NULL)
    CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
  return multiply_in_blocks(backend, &second);
}

ck_status ck_cpu_gemm(ck_backend *backend, const ck_gemm_args *args) {
  if (blas == NULL)
    return ck_fail(backend->error, CK_ERROR_MISSING_FUNCTION, "No BLAS was given for products.");
  return multiply_in_blocks(backend, args);
}

ck_status ck_cpu_wait_for(ck_backend *backend, double seconds, bool *finished) {
  (void)backend;
  (void)seconds;
  *finished = true;
  return CK_OK;
}

ck_status ck_cpu_overflow_flags(ck_backend *backend, int32_t **flags) {
  static int32_t overflowed[CK_DTYPES];
  (void)backend;
  *flags = overflowed;
  return CK_OK;
}
