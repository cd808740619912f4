// Turns each operation on arrays into a call of core/array/.
#include "r/array/arrays.h"

#include "core/array/array.h"
#include "core/array/matmul.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "r/array/buffers.h"
#include "r/array/handles.h"
#include "r/array/run.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"

#define USE_FC_LEN_T

#include <R_ext/BLAS.h>

#define OPERATOR_NAME(code, name) name,

static ck_operator read_operator(SEXP name) {
  static const char *const names[] = {CK_PLAIN_OPERATORS(OPERATOR_NAME)
                                          CK_MATHS_OPERATORS(OPERATOR_NAME) NULL};
  return (ck_operator)ckr_choice(name, names);
}

// Runs the operation with `out` as its last operand, and returns that. If `out` is the name of a
// type, a new array of that type and of `shape` takes its place.
static SEXP run_into(ckr_operation *operation, SEXP out, const ck_view *shape) {
  out = PROTECT(Rf_isString(out) ? ckr_unallocated_array(shape, ckr_read_dtype(out),
                                                         ckr_operation_place(operation))
                                 : out);
  (void)ckr_add_operand(operation, out);
  ckr_run_operation(operation);
  UNPROTECT(1);
  return out;
}

typedef struct {
  void *cells;
  ck_dtype type;
} host_array;

static ck_status upload(ck_scope *scope, const ckr_operation *operation) {
  const host_array *host = operation->context;
  if (host->cells != NULL)
    return ck_array_upload(scope, host->cells, host->type, operation->views);
  return scope->backend->ops->memory.fill(scope->backend, operation->views->data, 0,
                                          operation->arrays->buffer->bytes);
}

static host_array host_cells(SEXP values, ck_dtype raw_type) {
  switch (TYPEOF(values)) {
  case S4SXP:
    return (host_array){ckr_array_of(values).layout->view.data, raw_type};
  case REALSXP:
    return (host_array){(void *)REAL_RO(values), CK_DTYPE_DOUBLE};
  case INTSXP:
    return (host_array){(void *)INTEGER_RO(values), CK_DTYPE_INTEGER};
  case LGLSXP:
    return (host_array){(void *)LOGICAL_RO(values), CK_DTYPE_LOGICAL};
  default:
    return (host_array){Rf_isNull(values) ? NULL : RAW(values), raw_type};
  }
}

// `values` is NULL for zeros, a numeric or logical vector, the cells' own bytes, or a dense
// array of this shape and type in the host's memory.
SEXP ckr_array_new(SEXP values, SEXP dim, SEXP type, SEXP gpu) {
  const ck_view shape = ckr_read_shape(dim);
  host_array host = host_cells(values, ckr_read_dtype(type));
  const int64_t each = TYPEOF(values) == RAWSXP ? ck_dtype_size(host.type) : 1;
  ck_error error = {0};
  if (Rf_isVector(values) && Rf_xlength(values) != ck_view_count(&shape) * each)
    ckr_check(ck_fail(&error, CK_ERROR_ARGUMENT, "The values do not fill the array's dimensions."),
              &error);
  ckr_operation operation = {.run = upload, .context = &host};
  return run_into(&operation,
                  ckr_unallocated_array(&shape, ckr_read_dtype(type), Rf_asInteger(gpu)), &shape);
}

static ck_status download(ck_scope *scope, const ckr_operation *operation) {
  const host_array *host = operation->context;
  return ck_array_download(scope, operation->views, host->type, host->cells);
}

void ckr_download(ckr_array array, ck_dtype type, void *host) {
  ckr_operation operation = {
      .run = download, .context = &(host_array){host, type}, .count = 1, .arrays = {array}};
  ckr_run_operation(&operation);
}

SEXP ckr_array_values(SEXP x) {
  const ckr_array array = ckr_array_of(x);
  const ck_view *view = &array.layout->view;
  ckr_collect_early(array.buffer->gpu);
  const SEXPTYPE type = view->type == CK_DTYPE_LOGICAL   ? LGLSXP
                        : view->type == CK_DTYPE_INTEGER ? INTSXP
                                                         : REALSXP;
  SEXP values = PROTECT(Rf_allocVector(type, (R_xlen_t)ck_view_count(view)));
  const host_array host = host_cells(values, view->type);
  ckr_download(array, host.type, host.cells);
  UNPROTECT(1);
  return values;
}

static ck_status map(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_map(scope, *(ck_operator *)operation->context, operation->views,
                      operation->views + 1, operation->views + 2);
}

SEXP ckr_array_map(SEXP op, SEXP a, SEXP b, SEXP out) {
  ckr_operation operation = {.run = map, .context = &(ck_operator){read_operator(op)}};
  const ck_view *first = ckr_add_operand(&operation, a);
  ck_view shape;
  ck_error error = {0};
  ckr_check(ck_broadcast_shape(first, ckr_add_operand(&operation, b), &shape, &error), &error);
  return run_into(&operation, out, &shape);
}

// Whether two operands can be combined as they are, without promotion, recycling or names. Checking
// that in R would take longer than a small kernel does.
SEXP ckr_array_alike(SEXP a, SEXP b) {
  if (!ckr_is_plain_array(a))
    return Rf_ScalarLogical(false);
  const ck_view *first = &ckr_array_of(a).layout->view;
  if (!ckr_is_plain_array(b)) {
    const bool is_number = (TYPEOF(b) == REALSXP || TYPEOF(b) == INTSXP) && !Rf_isObject(b) &&
                           Rf_xlength(b) == 1 && Rf_isNull(Rf_getAttrib(b, R_DimSymbol)) &&
                           Rf_isNull(Rf_getAttrib(b, R_NamesSymbol));
    return Rf_ScalarLogical(is_number && first->type == CK_DTYPE_DOUBLE);
  }
  const ck_view *second = &ckr_array_of(b).layout->view;
  return Rf_ScalarLogical(
      first->type == second->type && first->rank == second->rank &&
      memcmp(first->dim, second->dim, (size_t)first->rank * sizeof *first->dim) == 0);
}

typedef struct {
  ck_operator op;
  bool skip_na;
  double total;
} folding;

static ck_status reduce(ck_scope *scope, const ckr_operation *operation) {
  const folding *fold = operation->context;
  return ck_array_reduce(scope, fold->op, fold->skip_na, operation->views, operation->views + 1);
}

static ck_status total(ck_scope *scope, const ckr_operation *operation) {
  folding *fold = operation->context;
  ck_view cell = *operation->views;
  for (int32_t axis = 0; axis < cell.rank; axis++)
    cell.dim[axis] = 1;
  CK_TRY(ck_array_scratch(scope, &cell, CK_DTYPE_DOUBLE, &cell));
  CK_TRY(ck_array_reduce(scope, fold->op, fold->skip_na, operation->views, &cell));
  return ck_array_download(scope, &cell, CK_DTYPE_DOUBLE, &fold->total);
}

// Reduces over the dimensions whose numbers are in `dim`, and leaves them with extent 1. If `dim`
// is NULL, it reduces over all and returns one R double.
SEXP ckr_array_reduce(SEXP op, SEXP x, SEXP dim, SEXP skip_na, SEXP type) {
  folding fold = {.op = read_operator(op), .skip_na = Rf_asLogical(skip_na)};
  ckr_operation operation = {.run = Rf_isNull(dim) ? total : reduce, .context = &fold};
  ck_view shape = *ckr_add_operand(&operation, x);
  if (Rf_isNull(dim)) {
    ckr_collect_early(ckr_operation_place(&operation));
    ckr_run_operation(&operation);
    return Rf_ScalarReal(fold.total);
  }
  for (R_xlen_t i = 0; i < Rf_xlength(dim); i++)
    shape.dim[ck_clamp(INTEGER_ELT(dim, i), 1, shape.rank) - 1] = 1;
  return run_into(&operation, type, &shape);
}

static ck_status gather(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_gather(scope, operation->context, operation->views + 1);
}

static ck_status scatter(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_scatter(scope, operation->views + 1, operation->context);
}

// The offsets in `run` of positions that count from 1. A position outside it gives CK_NOWHERE.
static const int64_t *offsets_in(const ck_view *run, SEXP positions) {
  const double *given = REAL_RO(PROTECT(Rf_coerceVector(positions, REALSXP)));
  const R_xlen_t count = Rf_xlength(positions);
  const double cells = (double)ck_view_count(run);
  int64_t *offsets = (int64_t *)R_alloc((size_t)count + 1, sizeof *offsets);
  for (R_xlen_t i = 0; i < count; i++)
    offsets[i] = given[i] >= 1 && given[i] <= cells ? ck_view_offset(run, (int64_t)given[i] - 1)
                                                    : CK_NOWHERE;
  UNPROTECT(1);
  return offsets;
}

// `subscripts` has positions or NULL for each dimension, or one vector of positions among all
// cells. Returns those cells, or with a `value` writes it to them.
SEXP ckr_array_gather_scatter(SEXP x, SEXP subscripts, SEXP value) {
  ck_selection selection = {0};
  ckr_operation operation = {.run = Rf_isNull(value) ? gather : scatter, .context = &selection};
  const ck_view *whole = ckr_add_operand(&operation, x);
  const bool linear = Rf_length(subscripts) == 1;
  selection.whole = whole;
  selection.shape = *whole;
  selection.shape.rank = (int32_t)ck_min(Rf_length(subscripts), whole->rank);
  for (int32_t axis = 0; axis < selection.shape.rank; axis++) {
    SEXP positions = VECTOR_ELT(subscripts, axis);
    if (Rf_isNull(positions))
      continue;
    const ck_view run = {.rank = 1, .dim = {whole->dim[axis]}, .stride = {whole->stride[axis]}};
    selection.lists[axis] = offsets_in(linear ? whole : &run, positions);
    selection.shape.dim[axis] = Rf_xlength(positions);
  }
  return run_into(&operation, Rf_isNull(value) ? Rf_mkString(ckr_type_names[whole->type]) : value,
                  &selection.shape);
}

static ck_status gemm(ck_scope *scope, const ckr_operation *operation) {
  const double *factors = operation->context;
  return ck_array_gemm(scope, factors[0], operation->views, operation->views + 1, factors[1],
                       operation->views + 2);
}

// `factors` holds alpha and beta.
SEXP ckr_array_gemm(SEXP a, SEXP b, SEXP factors, SEXP out) {
  ckr_operation operation = {.run = gemm, .context = (void *)REAL_RO(factors)};
  const int64_t rows = ckr_add_operand(&operation, a)->dim[0];
  const ck_view shape =
      ck_view_matrix(NULL, CK_DTYPE_DOUBLE, rows, ckr_add_operand(&operation, b)->dim[1], false);
  return run_into(&operation, out, &shape);
}

void ckr_blas(const ck_gemm_args *args) {
  // clang-format off
  F77_CALL(dgemm)(args->a.transposed ? "T" : "N", args->b.transposed ? "T" : "N", &args->m,
                  &args->n, &args->k, &args->alpha, args->a.data, &args->a.lead, args->b.data,
                  &args->b.lead, &args->beta, args->c.data, &args->c.lead FCONE FCONE);
  // clang-format on
}
