// Reads and writes the cells at given positions, and helps R/array-positions.R to find those.
#include "r/array/subscripts.h"

#include "core/array/array.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "r/array/handles.h"
#include "r/array/run.h"
#include "r/r_api.h"

#include <R_ext/Altrep.h>

static const ck_view *last_operand(const ckr_operation *operation) {
  return operation->views + operation->count - 1;
}

static ck_status gather(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_read_at(scope, operation->context, last_operand(operation));
}

static ck_status scatter(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_write_at(scope, last_operand(operation), operation->context);
}

// Adds `x` and the arrays of positions to the operation.
static ck_subscripts read_subscripts(ckr_operation *operation, SEXP x, SEXP positions) {
  const ck_view *whole = ckr_add_operand(operation, x);
  ck_subscripts subscripts = {.whole = whole, .shape = *whole};
  subscripts.shape.rank = (int32_t)ck_min(Rf_length(positions), whole->rank);
  for (int32_t axis = 0; axis < subscripts.shape.rank; axis++) {
    if (Rf_isNull(VECTOR_ELT(positions, axis)))
      continue;
    const ck_view *list = ckr_add_operand(operation, VECTOR_ELT(positions, axis));
    subscripts.positions[axis] = list->data;
    subscripts.shape.dim[axis] = ck_view_count(list);
  }
  return subscripts;
}

SEXP ckr_array_gather(SEXP x, SEXP positions) {
  ckr_operation operation = {.run = gather};
  ck_subscripts subscripts = read_subscripts(&operation, x, positions);
  operation.context = &subscripts;
  SEXP type = PROTECT(Rf_mkString(ckr_type_names[subscripts.whole->type]));
  SEXP cells = ckr_run_into(&operation, type, &subscripts.shape);
  UNPROTECT(1);
  return cells;
}

SEXP ckr_array_scatter(SEXP x, SEXP positions, SEXP value, SEXP repeats) {
  ckr_operation operation = {.run = scatter};
  ck_subscripts subscripts = read_subscripts(&operation, x, positions);
  subscripts.repeats = Rf_asLogical(repeats);
  operation.context = &subscripts;
  operation.may_overflow =
      ckr_narrows(ckr_add_operand(&operation, value)->type, subscripts.whole->type);
  ckr_run_operation(&operation);
  return R_NilValue;
}

static ck_status select_positions(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_select(scope->backend, operation->views, operation->views + 1);
}

SEXP ckr_array_select(SEXP mask, SEXP count) {
  ckr_operation operation = {.run = select_positions};
  (void)ckr_add_operand(&operation, mask);
  const ck_view shape = ckr_read_shape(count);
  SEXP type = PROTECT(Rf_mkString(ckr_type_names[CK_DTYPE_DOUBLE]));
  SEXP positions = ckr_run_into(&operation, type, &shape);
  UNPROTECT(1);
  return positions;
}

enum { REGION = 1024, REGIONS_BETWEEN_POLLS = 1 << 14 };

// Whether `count` elements from `first` on are `start`, `start + step` and so on.
static bool region_is_even(SEXP values, R_xlen_t first, R_xlen_t count, int64_t start,
                           int64_t step) {
  int64_t differences = 0;
  if (Rf_isReal(values)) {
    double region[REGION];
    (void)REAL_GET_REGION(values, first, count, region);
    for (R_xlen_t i = 0; i < count; i++)
      differences |= region[i] != (double)(start + i * step);
  } else {
    int region[REGION];
    (void)INTEGER_GET_REGION(values, first, count, region);
    for (R_xlen_t i = 0; i < count; i++)
      differences |= region[i] ^ (start + i * step);
  }
  return differences == 0;
}

// Whether R holds the vector as just its length, start and step, as it does the result of `:`. Were
// R to lay those out differently, the vector would be scanned like any other.
static bool is_compact_sequence(SEXP values, int64_t start, int64_t step) {
  if (!ALTREP(values) || DATAPTR_OR_NULL(values) != NULL)
    return false;
  SEXP state = R_altrep_data1(values);
  return Rf_isReal(state) && Rf_xlength(state) == 3 &&
         REAL_ELT(state, 0) == (double)Rf_xlength(values) && REAL_ELT(state, 1) == (double)start &&
         REAL_ELT(state, 2) == (double)step;
}

SEXP ckr_is_evenly_spaced(SEXP values, SEXP step) {
  const int64_t start = (int64_t)Rf_asReal(values);
  const int64_t by = (int64_t)Rf_asReal(step);
  if (is_compact_sequence(values, start, by))
    return Rf_ScalarLogical(true);
  const R_xlen_t count = Rf_xlength(values);
  for (R_xlen_t first = 0; first < count; first += REGION) {
    if (!region_is_even(values, first, (R_xlen_t)ck_min(REGION, count - first), start + first * by,
                        by))
      return Rf_ScalarLogical(false);
    if (first / REGION % REGIONS_BETWEEN_POLLS == REGIONS_BETWEEN_POLLS - 1)
      R_CheckUserInterrupt();
  }
  return Rf_ScalarLogical(true);
}
