// Reads and fills the named lists that pass between R code and the entry points.
#include "core/base/status.h"
#include "r/glue.h"

#include <stdio.h>
#include <string.h>

static R_xlen_t position(SEXP list, const char *name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); i++)
    if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0)
      return i;
  return -1;
}

SEXP ckr_field(SEXP list, const char *name) {
  const R_xlen_t at = position(list, name);
  return at < 0 ? R_NilValue : VECTOR_ELT(list, at);
}

int32_t ckr_int_field(SEXP list, const char *name) {
  return Rf_asInteger(ckr_field(list, name));
}

double ckr_double_field(SEXP list, const char *name) {
  return Rf_asReal(ckr_field(list, name));
}

bool ckr_flag_field(SEXP list, const char *name) {
  return Rf_asLogical(ckr_field(list, name)) == TRUE;
}

const char *ckr_string_field(SEXP list, const char *name) {
  SEXP value = ckr_field(list, name);
  return Rf_isNull(value) ? NULL : CHAR(STRING_ELT(value, 0));
}

const double *ckr_doubles_field(SEXP list, const char *name) {
  SEXP value = ckr_field(list, name);
  return Rf_isNull(value) ? NULL : REAL_RO(value);
}

int32_t ckr_choice(SEXP string, const char *const *choices) {
  const char *value = CHAR(Rf_asChar(string));
  for (int32_t i = 0; choices[i] != NULL; i++)
    if (strcmp(value, choices[i]) == 0)
      return i;
  Rf_error("internal error in cudakmeans: unknown choice %s", value);
}

int32_t ckr_choice_field(SEXP list, const char *name, const char *const *choices) {
  return ckr_choice(ckr_field(list, name), choices);
}

SEXP ckr_set(SEXP list, const char *name, SEXP value) {
  PROTECT(value);
  SET_VECTOR_ELT(list, position(list, name), value);
  UNPROTECT(1);
  return value;
}

static const char *status_name(ck_status status) {
  switch (status) {
  case CK_ERROR_ARGUMENT:
    return "argument";
  case CK_ERROR_NO_DEVICE:
    return "no_device";
  case CK_ERROR_MEMORY:
    return "memory";
  case CK_ERROR_COPY:
    return "copy";
  case CK_ERROR_UNSUPPORTED:
    return "unsupported";
  case CK_ERROR_MISSING_FUNCTION:
    return "missing_function";
  default:
    return "runtime";
  }
}

ck_status ckr_read_condition(SEXP condition, ck_error *error) {
  ck_status status = CK_ERROR_RUNTIME;
  for (ck_status kind = CK_ERROR_ARGUMENT; kind < CK_INTERRUPTED; kind++) {
    char class[64];
    (void)snprintf(class, sizeof class, "cudakmeans_error_%s", status_name(kind));
    status = Rf_inherits(condition, class) ? kind : status;
  }
  return ck_fail(error, status, "%s", CHAR(Rf_asChar(ckr_field(condition, "message"))));
}

SEXP ckr_failure(ck_status status, const ck_error *error) {
  static const char *const data_errors[] = {[CK_DATA_OK] = "none",
                                            [CK_DATA_NOT_FINITE] = "not_finite",
                                            [CK_DATA_OVERFLOW] = "overflow",
                                            [CK_DATA_ZERO_ROW] = "zero_row",
                                            [CK_DATA_ZERO_CENTRE] = "zero_centre",
                                            [CK_DATA_FEW_ROWS] = "few_rows"};
  const char *names[] = {"kind", "data_error", "row", "column", "count", "message", ""};
  SEXP failure = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(failure, "kind", Rf_mkString(status_name(status)));
  ckr_set(failure, "data_error", Rf_mkString(data_errors[error->data_error]));
  ckr_set(failure, "row", Rf_ScalarInteger((int)(error->row + 1)));
  ckr_set(failure, "column", Rf_ScalarInteger((int)(error->column + 1)));
  ckr_set(failure, "count", Rf_ScalarInteger((int)error->count));
  ckr_set(failure, "message", Rf_mkString(error->message));
  Rf_setAttrib(failure, R_ClassSymbol, PROTECT(Rf_mkString("native_failure")));
  UNPROTECT(2);
  return failure;
}
