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

// The reference BLAS, which R has by default, does this many multiply-adds in about a sixth of a
// second. Smaller blocks would slow a BLAS that has many threads.
#define TERMS_BETWEEN_POLLS 0x1p28

// BLAS is slower on blocks with few rows and columns. So once the result has no side longer than
// this, a product is cut along its inner dimension.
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
  char gap[64];  // keeps `cells` out of the cache line that all threads read
  int64_t cells; // since the last poll
} poller;

// Call it before working on `cells` more cells.
static bool may_go_on(poller *polls, int64_t cells) {
  if (polls->interrupted)
    return false;
  if (ck_thread_index() != 0)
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

// Here and in write_as(), a caller that names the type gets a loop that is compiled for it.
static inline void read_as(ck_dtype type, const void *cells, int64_t at, int64_t stride,
                           int64_t count, double *run) {
  for (int64_t i = 0; i < count; i++)
    run[i] = ck_cell_read(cells, type, at + i * stride);
}

static void read_run(const ck_operand *operand, int64_t at, int64_t stride, int64_t count,
                     double *run) {
  const ck_operand own = *operand;
  if (own.data == NULL)
    for (int64_t i = 0; i < count; i++)
      run[i] = own.constant;
  else if (own.type == CK_DTYPE_DOUBLE && stride == 1)
    memcpy(run, (const double *)own.data + at, (size_t)count * sizeof *run);
  else if (own.type == CK_DTYPE_SINGLE)
    read_as(CK_DTYPE_SINGLE, own.data, at, stride, count, run);
  else
    read_as(own.type, own.data, at, stride, count, run);
}

// Returns whether a value overflowed.
static inline bool write_as(ck_dtype type, void *cells, int64_t at, int64_t stride, int64_t count,
                            const double *run) {
  bool overflowed = false;
  for (int64_t i = 0; i < count; i++) {
    ck_cell_write(cells, type, at + i * stride, run[i]);
    if (ck_overflows(type, run[i]))
      overflowed = true;
  }
  return overflowed;
}

static void write_run(const ck_operand *out, int64_t at, int64_t stride, int64_t count,
                      const double *run) {
  const bool overflowed =
      out->type == CK_DTYPE_DOUBLE   ? write_as(CK_DTYPE_DOUBLE, out->data, at, stride, count, run)
      : out->type == CK_DTYPE_SINGLE ? write_as(CK_DTYPE_SINGLE, out->data, at, stride, count, run)
      : out->type == CK_DTYPE_HALF   ? write_as(CK_DTYPE_HALF, out->data, at, stride, count, run)
      : out->type == CK_DTYPE_INTEGER
          ? write_as(CK_DTYPE_INTEGER, out->data, at, stride, count, run)
          : write_as(CK_DTYPE_LOGICAL, out->data, at, stride, count, run);
  if (overflowed && out->overflowed != NULL)
    ck_flag_overflow(out->overflowed);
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
  double a[RUN];
  double b[RUN];
  read_run(&args->a, run.offsets[1], loop->stride[1][0], run.count, a);
  read_run(&args->b, run.offsets[2], loop->stride[2][0], run.count, b);
  apply(args->op, a, b, run.count);
  if (args->op != CK_OP_COPY_WHERE) {
    write_run(&args->out, run.offsets[0], loop->stride[0][0], run.count, a);
    return;
  }
  for (int64_t i = 0; i < run.count; i++)
    if (ck_writes(args->op, b[i]))
      ck_operand_write(&args->out, run.offsets[0] + i * loop->stride[0][0], a[i]);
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

// Multiplies a transposed `a` into a result with short sides. Given such an `a`, the reference BLAS
// adds up a whole sum before it adds that to the result, so a call for each part of the sums would
// round differently. Each part of `a` is therefore copied out untransposed, and the sums are kept
// apart from the result until they are complete.
static ck_status multiply_transposed(ck_backend *backend, const ck_gemm_args *args) {
  double part_of_a[SHORT_SIDE * SHORT_SIDE];
  double sums[SHORT_SIDE * SHORT_SIDE] = {0};
  ck_gemm_args part = *args;
  part.a = (ck_gemm_operand){part_of_a, args->m, false};
  part.c = (ck_gemm_operand){sums, args->m, false};
  part.alpha = 1;
  part.beta = 1;
  double terms = 0; // since the last poll
  for (int64_t first = 0; first < args->k; first += SHORT_SIDE) {
    part.k = (int32_t)ck_min(SHORT_SIDE, args->k - first);
    part.b = args->b;
    skip(&part.b, first, 0);
    const double *a = (const double *)args->a.data + first;
    for (int64_t i = 0; i < args->m; i++)
      for (int64_t term = 0; term < part.k; term++)
        part_of_a[i + term * args->m] = a[term + i * args->a.lead];
    blas(&part);
    terms += (double)part.m * part.n * part.k;
    if (terms >= TERMS_BETWEEN_POLLS) {
      terms = 0;
      CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    }
  }
  for (int64_t j = 0; j < args->n; j++)
    for (int64_t i = 0; i < args->m; i++) {
      double *cell = (double *)args->c.data + i + j * args->c.lead;
      const double product = args->alpha * sums[i + j * args->m];
      *cell = args->beta == 0 ? product : product + args->beta * *cell;
    }
  return CK_OK;
}

// BLAS cannot be interrupted, so the product is halved until a block is short enough. The blocks
// depend on the sizes alone, so that a product's last bits do not vary between runs. With the
// reference BLAS they are the bits of a single call, since each sum's terms keep their order.
static ck_status multiply_in_blocks(ck_backend *backend, const ck_gemm_args *args) {
  if ((double)args->m * args->n * args->k <= TERMS_BETWEEN_POLLS || args->alpha == 0) {
    blas(args);
    return CK_OK;
  }
  const bool cuts_sums = ck_max(args->m, args->n) <= SHORT_SIDE;
  if (cuts_sums && args->a.transposed)
    return multiply_transposed(backend, args);
  ck_gemm_args first = *args;
  ck_gemm_args second = *args;
  if (cuts_sums) {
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
