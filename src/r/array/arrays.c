// Turns each operation on arrays into a call of core/array/.
#include "r/array/arrays.h"

#include "core/array/array.h"
#include "core/array/matmul.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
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

// `out` is an array, or the name of a type.
static ck_dtype result_type(SEXP out) {
  return Rf_isString(out) ? ckr_read_dtype(out) : ckr_array_of(out).layout->view.type;
}

typedef struct {
  void *cells;
  ck_dtype type;
} host_array;

static ck_status upload(ck_scope *scope, const ckr_operation *operation) {
  const host_array *host = operation->context;
  if (host->cells != NULL)
    return ck_array_upload(scope, host->cells, host->type, operation->views);
  return ck_array_clear(scope->backend, operation->views);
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

// How many cells of a vector that R has not stored, such as 1:1e9, are produced at a time.
enum { REGION_CELLS = 1 << 20 };

typedef struct {
  host_array host;
  int64_t first;
  int64_t count;
} region;

static ck_status upload_region(ck_scope *scope, const ckr_operation *operation) {
  const region *part = operation->context;
  const ck_view *whole = operation->views;
  const int64_t count = ck_view_count(whole);
  const ck_view cells = ck_view_dense(whole->data, whole->type, 1, &count);
  const ck_view to = ck_view_slice(&cells, 0, part->first, part->count, 1);
  CK_TRY(ck_poll_hooks(scope->backend->hooks, scope->backend->error));
  return ck_array_upload(scope, part->host.cells, part->host.type, &to);
}

// Uploads such a vector without making R store it.
static void upload_regions(SEXP values, SEXP out) {
  const ckr_array array = ckr_array_of(out);
  const int64_t count = Rf_xlength(values);
  host_array host = {.type = Rf_isReal(values) ? CK_DTYPE_DOUBLE : CK_DTYPE_INTEGER};
  host.cells = R_alloc((size_t)ck_min(count, REGION_CELLS), (int)ck_dtype_size(host.type));
  for (int64_t first = 0; first < count; first += REGION_CELLS) {
    const int64_t cells = ck_min(REGION_CELLS, count - first);
    if (Rf_isReal(values))
      (void)REAL_GET_REGION(values, first, cells, host.cells);
    else
      (void)INTEGER_GET_REGION(values, first, cells, host.cells);
    const ck_dtype type = array.layout->view.type;
    const bool narrows = ckr_narrows(host.type, type);
    ckr_operation operation = {.run = upload_region,
                               .context = &(region){host, first, cells},
                               .may_overflow = narrows,
                               .report = narrows && first + cells == count ? CKR_REPORT_NOW
                                                                           : CKR_REPORT_LATER};
    (void)ckr_run_into(&operation, out, NULL);
  }
}

// `values` is NULL for zeros, a numeric or logical vector, the cells' own bytes, or a dense
// array of this shape and type in the host's memory.
SEXP ckr_array_new(SEXP values, SEXP dim, SEXP type, SEXP gpu) {
  const ck_view shape = ckr_read_shape(dim);
  const ck_dtype cell_type = ckr_read_dtype(type);
  const int64_t each = TYPEOF(values) == RAWSXP ? ck_dtype_size(cell_type) : 1;
  ck_error error = {0};
  if (Rf_isVector(values) && Rf_xlength(values) != ck_view_count(&shape) * each)
    ckr_check(ck_fail(&error, CK_ERROR_ARGUMENT, "The values do not fill the array's dimensions."),
              &error);
  SEXP out = PROTECT(ckr_unallocated_array(&shape, cell_type, Rf_asInteger(gpu)));
  if ((Rf_isReal(values) || TYPEOF(values) == INTSXP) && Rf_xlength(values) > REGION_CELLS &&
      DATAPTR_OR_NULL(values) == NULL) {
    upload_regions(values, out);
  } else {
    host_array host = host_cells(values, cell_type);
    const bool narrows = ckr_narrows(host.type, cell_type);
    ckr_operation operation = {.run = upload,
                               .context = &host,
                               .may_overflow = narrows,
                               .report = narrows ? CKR_REPORT_NOW : CKR_REPORT_ON_HOST};
    (void)ckr_run_into(&operation, out, NULL);
  }
  UNPROTECT(1);
  return out;
}

static ck_status download(ck_scope *scope, const ckr_operation *operation) {
  const host_array *host = operation->context;
  return ck_array_download(scope, operation->views, host->type, host->cells);
}

void ckr_download(ckr_array array, ck_dtype type, void *host, ckr_report report) {
  ckr_operation operation = {.run = download,
                             .context = &(host_array){host, type},
                             .report = report,
                             .count = 1,
                             .arrays = {array}};
  ckr_run_operation(&operation);
}

SEXP ckr_array_values(SEXP x) {
  const ckr_array array = ckr_array_of(x);
  const ck_view *view = &array.layout->view;
  ckr_collect_early(array.buffer->gpu);
  const SEXPTYPE type = view->type == CK_DTYPE_LOGICAL   ? LGLSXP
                        : view->type == CK_DTYPE_INTEGER ? INTSXP
                                                         : REALSXP;
  ckr_require_host_memory(ck_view_count(view) * (type == REALSXP ? 8 : 4));
  SEXP values = PROTECT(Rf_allocVector(type, (R_xlen_t)ck_view_count(view)));
  const host_array host = host_cells(values, view->type);
  ckr_download(array, host.type, host.cells, CKR_REPORT_NOW);
  UNPROTECT(1);
  return values;
}

static ck_status map(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_map(scope, *(ck_operator *)operation->context, operation->views,
                      operation->views + 1, operation->views + 2);
}

SEXP ckr_array_map(SEXP op, SEXP a, SEXP b, SEXP out) {
  ck_operator code = read_operator(op);
  ckr_operation operation = {.run = map, .context = &code};
  const ck_view *first = ckr_add_operand(&operation, a);
  ck_view shape;
  ck_error error = {0};
  ckr_check(ck_broadcast_shape(first, ckr_add_operand(&operation, b), &shape, &error), &error);
  const bool copies = code == CK_OP_COPY || code == CK_OP_COPY_WHERE;
  operation.may_overflow = ckr_narrows(copies ? first->type : CK_DTYPE_DOUBLE, result_type(out));
  if (operation.may_overflow && copies && Rf_isString(out))
    operation.report = CKR_REPORT_NOW; // a conversion to a narrower type
  return ckr_run_into(&operation, out, &shape);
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
    operation.report = CKR_REPORT_NOW;
    ckr_run_operation(&operation);
    return Rf_ScalarReal(fold.total);
  }
  for (R_xlen_t i = 0; i < Rf_xlength(dim); i++)
    shape.dim[ck_clamp(INTEGER_ELT(dim, i), 1, shape.rank) - 1] = 1;
  operation.may_overflow = (fold.op == CK_OP_ADD || fold.op == CK_OP_MULTIPLY) &&
                           ckr_narrows(CK_DTYPE_DOUBLE, ckr_read_dtype(type));
  // Sums of ordinary data overflow half precision, so its warning is worth a wait for the GPU.
  if (operation.may_overflow && ckr_read_dtype(type) == CK_DTYPE_HALF)
    operation.report = CKR_REPORT_NOW;
  return ckr_run_into(&operation, type, &shape);
}

static ck_status gemm(ck_scope *scope, const ckr_operation *operation) {
  const double *factors = operation->context;
  return ck_array_gemm(scope, factors[0], operation->views, operation->views + 1, factors[1],
                       operation->views + 2);
}

// `factors` holds alpha and beta. BLAS records no overflow, so R/array-product.R looks for one.
SEXP ckr_array_gemm(SEXP a, SEXP b, SEXP factors, SEXP out) {
  ckr_operation operation = {.run = gemm, .context = (void *)REAL_RO(factors)};
  const ck_view *left = ckr_add_operand(&operation, a);
  const ck_view *right = ckr_add_operand(&operation, b);
  const ck_view shape = ck_view_matrix(NULL, CK_DTYPE_DOUBLE, left->dim[0], right->dim[1], false);
  ck_error error = {0};
  ckr_check(ck_array_gemm_check(left, right, &shape, &error), &error);
  return ckr_run_into(&operation, out, &shape);
}

void ckr_blas(const ck_gemm_args *args) {
  // clang-format off
  F77_CALL(dgemm)(args->a.transposed ? "T" : "N", args->b.transposed ? "T" : "N", &args->m,
                  &args->n, &args->k, &args->alpha, args->a.data, &args->a.lead, args->b.data,
                  &args->b.lead, &args->beta, args->c.data, &args->c.lead FCONE FCONE);
  // clang-format on
}
