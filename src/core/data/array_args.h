// The arguments of a back end's operations on strided arrays. No array is empty. No result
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
  int32_t *overflowed; // NULL, or for a result: set to 1 if a value is beyond the type's range
} ck_operand;

CK_SHARED ck_operand ck_operand_of(const ck_view *view) {
  const ck_operand operand = {view->data, view->constant, view->type, NULL};
  return operand;
}

CK_SHARED double ck_operand_read(const ck_operand *operand, int64_t at) {
  return operand->data == NULL ? operand->constant : ck_cell_read(operand->data, operand->type, at);
}

// Many threads may set one flag at once.
// NOLINTNEXTLINE(readability-non-const-parameter): the check does not see the atomic store
CK_SHARED void ck_flag_overflow(int32_t *overflowed) {
#ifdef __CUDA_ARCH__
  *overflowed = 1;
#else
  if (__atomic_load_n(overflowed, __ATOMIC_RELAXED) == 0)
    __atomic_store_n(overflowed, 1, __ATOMIC_RELAXED);
#endif
}

CK_SHARED void ck_operand_write(const ck_operand *result, int64_t at, double value) {
  ck_cell_write(result->data, result->type, at, value);
  if (result->overflowed != NULL && ck_overflows(result->type, value))
    ck_flag_overflow(result->overflowed);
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

// Copies from `listed` to `plain`, or with `scatter` the other way. The loop's views are `plain`
// and `listed`, in that order. On each axis, `listed` follows a list of offsets if there is one, or
// else a list of positions, or else its stride.
//
// Positions count from 1 along the same axis of `whole`, or among all its cells if the loop has one
// axis. A position outside the `extents`, or a NaN, names no cell: gathering from it gives NA, and
// scattering to it does nothing.
typedef struct {
  ck_loop loop;
  const int64_t *lists[CK_MAX_RANK];
  const double *positions[CK_MAX_RANK];
  double extents[CK_MAX_RANK];
  ck_view whole;
  ck_operand plain;
  ck_operand listed;
  bool scatter;
  bool repeats; // whether a scatter may name a position twice, in which case the last value stays
} ck_gather_args;

CK_SHARED void ck_gather_scatter_cell(const ck_gather_args *args, int64_t step) {
  int64_t plain = 0;
  int64_t listed = 0;
  bool found = true;
  CK_ROLLED
  for (int32_t axis = 0; axis < args->loop.rank; axis++) {
    const int64_t i = step % args->loop.dim[axis];
    if (args->positions[axis] == NULL) {
      listed += args->lists[axis] == NULL ? i * args->loop.stride[1][axis] : args->lists[axis][i];
    } else {
      const double position = args->positions[axis][i];
      found = found && position >= 1 && position <= args->extents[axis];
      const int64_t index = found ? (int64_t)position - 1 : 0;
      if (found)
        listed += args->loop.rank == 1 ? ck_view_offset(&args->whole, index)
                                       : index * args->whole.stride[axis];
    }
    plain += i * args->loop.stride[0][axis];
    step /= args->loop.dim[axis];
  }
  if (!args->scatter)
    ck_operand_write(&args->plain, plain, found ? ck_operand_read(&args->listed, listed) : ck_na());
  else if (found)
    ck_operand_write(&args->listed, listed, ck_operand_read(&args->plain, plain));
}

// Writes the positions that a mask of `count` logicals selects, in order. `positions` has an
// element for each cell of the mask that is not false.
typedef struct {
  const int32_t *mask;
  int64_t count;
  double *positions;
} ck_select_args;

// The position, from 1, that one cell of the mask gives: NA for NA, and 0 if the cell is false.
CK_SHARED double ck_selected_position(const int32_t *mask, int64_t at) {
  return mask[at] == INT32_MIN ? ck_na() : mask[at] == 0 ? 0 : (double)(at + 1);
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
