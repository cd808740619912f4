// The arguments of a back end's four operations on strided arrays. No array is empty. No result
// overlaps an operand, except that a map may read each cell in the step that writes it.
#ifndef CK_CORE_DATA_ARRAY_ARGS_H
#define CK_CORE_DATA_ARRAY_ARGS_H

#include "core/base/base.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"

typedef struct {
  void *data; // if NULL, every cell is `constant`
  double constant;
  ck_dtype type;
} ck_operand;

CK_SHARED ck_operand ck_operand_of(const ck_view *view) {
  const ck_operand operand = {view->data, view->constant, view->type};
  return operand;
}

CK_SHARED double ck_operand_read(const ck_operand *operand, int64_t at) {
  return operand->data == NULL ? operand->constant : ck_cell_read(operand->data, operand->type, at);
}

// out = op(a, b). The loop's three views are `out`, `a` and `b`, in that order.
typedef struct {
  ck_operator op;
  ck_loop loop;
  ck_operand out;
  ck_operand a;
  ck_operand b;
} ck_map;

// Each result folds `length` cells of `in`, `step` apart. The loop has one step for each result.
// Its first view gives the first of those cells, and its second the place in `out`, which is dense.
typedef struct {
  ck_operator op;
  bool skip_na;
  int64_t length;
  int64_t step;
  ck_loop loop;
  ck_operand in;
  ck_operand out;
} ck_reduction;

// Whether the cells of neighbouring results lie closer together in memory than those of one result,
// so that it is faster to fold many results side by side.
CK_SHARED bool ck_folds_across(const ck_reduction *args) {
  const int64_t apart = args->loop.stride[0][0];
  return args->loop.count > 1 && ck_max(apart, -apart) < ck_max(args->step, -args->step);
}

// An offset that names no cell: gathering from it gives NA, and scattering to it does nothing.
#define CK_NOWHERE INT64_MIN

// Copies from `listed` to `plain`, or with `scatter` the other way. The loop's views are `plain`
// and `listed`, in that order. On an axis that has a list, `listed` takes its offsets from the list
// instead of from its stride.
typedef struct {
  ck_loop loop;
  const int64_t *lists[CK_MAX_RANK];
  ck_operand plain;
  ck_operand listed;
  bool scatter;
} ck_gather_args;

CK_SHARED void ck_gather_scatter_cell(const ck_gather_args *args, int64_t step) {
  int64_t plain = 0;
  int64_t listed = 0;
  bool found = true;
  CK_ROLLED
  for (int32_t axis = 0; axis < args->loop.rank; axis++) {
    const int64_t i = step % args->loop.dim[axis];
    const int64_t offset =
        args->lists[axis] == NULL ? i * args->loop.stride[1][axis] : args->lists[axis][i];
    found = found && offset != CK_NOWHERE;
    listed += found ? offset : 0;
    plain += i * args->loop.stride[0][axis];
    step /= args->loop.dim[axis];
  }
  if (!args->scatter)
    ck_cell_write(args->plain.data, args->plain.type, plain,
                  found ? ck_operand_read(&args->listed, listed) : ck_na());
  else if (found)
    ck_cell_write(args->listed.data, args->listed.type, listed,
                  ck_operand_read(&args->plain, plain));
}

// A matrix as BLAS takes it: by column, `lead` cells apart, and perhaps to be read transposed.
typedef struct {
  void *data;
  int32_t lead;
  bool transposed;
} ck_gemm_operand;

// c = alpha a b + beta c, where a is m x k and c is not transposed. With beta 0, c is not read.
typedef struct {
  ck_dtype type;
  int32_t m;
  int32_t n;
  int32_t k;
  double alpha;
  double beta;
  ck_gemm_operand a;
  ck_gemm_operand b;
  ck_gemm_operand c;
} ck_gemm_args;

#endif
