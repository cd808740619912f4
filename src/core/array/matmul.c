// Brings matrices of any type and strides into the form that BLAS multiplies.
#include "core/array/matmul.h"

#include "core/array/array.h"
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"

static bool is_column_major(const ck_view *matrix, int32_t *lead) {
  const int64_t apart = matrix->dim[1] == 1 ? matrix->dim[0] : matrix->stride[1];
  *lead = (int32_t)apart;
  return (matrix->dim[0] == 1 || matrix->stride[0] == 1) && apart >= matrix->dim[0] &&
         apart <= INT32_MAX;
}

// Describes the matrix for BLAS, and returns whether BLAS can use it without a copy.
static bool as_factor(const ck_view *matrix, ck_dtype type, ck_gemm_operand *factor) {
  const ck_view transposed = ck_view_transpose(matrix);
  factor->data = matrix->data;
  factor->transposed = !is_column_major(matrix, &factor->lead);
  return matrix->type == type &&
         (!factor->transposed || is_column_major(&transposed, &factor->lead));
}

static ck_status to_factor(ck_scope *scope, const ck_view *matrix, ck_dtype type,
                           ck_gemm_operand *factor) {
  if (as_factor(matrix, type, factor))
    return CK_OK;
  ck_view copy;
  CK_TRY(ck_array_dense_copy(scope, matrix, type, &copy));
  *factor = (ck_gemm_operand){copy.data, (int32_t)copy.dim[0], false};
  return CK_OK;
}

ck_status ck_array_gemm_check(const ck_view *a, const ck_view *b, const ck_view *out,
                              ck_error *error) {
  if (a->dim[1] != b->dim[0])
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "The factors do not conform: one is %.0f x %.0f, and the other %.0f x %.0f.",
                   (double)a->dim[0], (double)a->dim[1], (double)b->dim[0], (double)b->dim[1]);
  if (out->dim[0] != a->dim[0] || out->dim[1] != b->dim[1])
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "`out` is %.0f x %.0f, but the product is %.0f x %.0f.", (double)out->dim[0],
                   (double)out->dim[1], (double)a->dim[0], (double)b->dim[1]);
  if (ck_max(a->dim[0], ck_max(b->dim[0], b->dim[1])) > INT32_MAX)
    return ck_fail(error, CK_ERROR_UNSUPPORTED, "BLAS takes no extent above 2147483647.");
  return ck_view_check_writable(out, error);
}

// The type to multiply in, so that no factor is narrowed to suit `out`. The floating types are
// numbered widest first. Integers need at least singles, since halves hold too few of them.
static ck_dtype widest_type(const ck_view *a, const ck_view *b, const ck_view *out) {
  const bool has_integers = a->type == CK_DTYPE_INTEGER || b->type == CK_DTYPE_INTEGER;
  return (ck_dtype)ck_min(ck_min(a->type, b->type),
                          ck_min(out->type, has_integers ? CK_DTYPE_SINGLE : CK_DTYPE_HALF));
}

ck_status ck_array_gemm(ck_scope *scope, double alpha, const ck_view *a, const ck_view *b,
                        double beta, const ck_view *out) {
  ck_backend *backend = scope->backend;
  CK_TRY(ck_array_gemm_check(a, b, out, backend->error));
  if (ck_view_count(a) == 0 || ck_view_count(b) == 0) {
    const ck_view factor = ck_view_constant(beta);
    return ck_array_map(scope, beta == 0 ? CK_OP_COPY : CK_OP_MULTIPLY, &factor, out, out);
  }
  ck_gemm_args args = {.type = backend->ops->array.gemm_takes_narrow ? widest_type(a, b, out)
                                                                     : CK_DTYPE_DOUBLE,
                       .m = (int32_t)a->dim[0],
                       .n = (int32_t)b->dim[1],
                       .k = (int32_t)a->dim[1],
                       .alpha = alpha,
                       .beta = beta};
  const bool direct =
      as_factor(out, args.type, &args.c) && !ck_views_overlap(out, a) && !ck_views_overlap(out, b);
  if (direct && args.c.transposed) {
    const ck_view transposed[] = {ck_view_transpose(b), ck_view_transpose(a),
                                  ck_view_transpose(out)};
    return ck_array_gemm(scope, alpha, transposed, transposed + 1, beta, transposed + 2);
  }
  CK_TRY(to_factor(scope, a, args.type, &args.a));
  CK_TRY(to_factor(scope, b, args.type, &args.b));
  if (direct)
    return backend->ops->array.gemm(backend, &args);
  ck_view result;
  CK_TRY((beta == 0 ? ck_array_scratch : ck_array_dense_copy)(scope, out, args.type, &result));
  args.c = (ck_gemm_operand){result.data, args.m, false};
  CK_TRY(backend->ops->array.gemm(backend, &args));
  return ck_array_copy(scope, &result, out);
}
