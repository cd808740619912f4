// The operations on strided arrays. Cells are converted to doubles in short runs, so that type and
// operator can be chosen once for a run.
#include "cpu/array.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "cpu/state.h"

// Two runs of doubles fit well inside the first-level cache.
enum { RUN = 512 };

static ck_blas blas;

void ck_cpu_use_blas(ck_blas multiply) {
  blas = multiply;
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

ck_status ck_cpu_map(ck_backend *backend, const ck_map *args) {
  const ck_loop *loop = &args->loop;
  const int64_t runs = count_runs(loop, RUN);
  const int32_t threads = ck_cpu_threads(backend, loop->count, ck_is_maths(args->op) ? 16 : 2);
  CK_PARALLEL_FOR(threads)
  for (int64_t index = 0; index < runs; index++) {
    const loop_run run = find_run(loop, RUN, index);
    const ck_operand out = args->out;
    double a[RUN];
    double b[RUN];
    read_run(&args->a, run.offsets[1], loop->stride[1][0], run.count, a);
    read_run(&args->b, run.offsets[2], loop->stride[2][0], run.count, b);
    apply(args->op, a, b, run.count);
    for (int64_t i = 0; i < run.count; i++)
      if (ck_writes(args->op, b[i]))
        ck_cell_write(out.data, out.type, run.offsets[0] + i * loop->stride[0][0], a[i]);
  }
  return CK_OK;
}

// Folds the cells of one result pairwise, which keeps the rounding error of a long sum small.
static double fold_along(const ck_reduction *args, int64_t at, int64_t length) {
  if (length > RUN) {
    const int64_t half = length / 2;
    return ck_fold(args->op, fold_along(args, at, half),
                   fold_along(args, at + half * args->step, length - half), false);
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
static void fold_across(const ck_reduction *args, loop_run run, double *results) {
  double cells[RUN];
  for (int64_t i = 0; i < run.count; i++)
    results[i] = ck_fold_start(args->op);
  for (int64_t j = 0; j < args->length; j++) {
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
  CK_PARALLEL_FOR(threads)
  for (int64_t index = 0; index < runs; index++) {
    const loop_run run = find_run(loop, across ? RUN : 1, index);
    double results[RUN];
    if (across)
      fold_across(args, run, results);
    for (int64_t i = 0; i < run.count; i++)
      ck_cell_write(args->out.data, args->out.type, run.offsets[1] + i * loop->stride[1][0],
                    across ? results[i] : fold_along(args, run.offsets[0], args->length));
  }
  return CK_OK;
}

ck_status ck_cpu_gather_scatter(ck_backend *backend, const ck_gather_args *args) {
  const int32_t threads = ck_cpu_threads(backend, args->loop.count, 16);
  CK_PARALLEL_FOR(threads)
  for (int64_t step = 0; step < args->loop.count; step++)
    ck_gather_scatter_cell(args, step);
  return CK_OK;
}

ck_status ck_cpu_gemm(ck_backend *backend, const ck_gemm_args *args) {
  if (blas == NULL)
    return ck_fail(backend->error, CK_ERROR_MISSING_FUNCTION, "No BLAS was given for products.");
  blas(args);
  return CK_OK;
}
