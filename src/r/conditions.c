// Converts between the failures of native code and the conditions of R/conditions.R.
#include "r/conditions.h"

#include "core/base/status.h"
#include "r/callback.h"
#include "r/lists.h"
#include "r/r_api.h"

#include <stdio.h>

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
                                            [CK_DATA_FEW_ROWS] = "few_rows",
                                            [CK_DATA_MANY_PAIRS] = "many_pairs"};
  const char *names[] = {"kind",       "data_error", "row",   "column",  "count",
                         "in_queries", "gpu",        "bytes", "message", ""};
  SEXP failure = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(failure, "kind", Rf_mkString(status_name(status)));
  ckr_set(failure, "data_error", Rf_mkString(data_errors[error->data_error]));
  ckr_set(failure, "row", Rf_ScalarInteger((int)(error->row + 1)));
  ckr_set(failure, "column", Rf_ScalarInteger((int)(error->column + 1)));
  ckr_set(failure, "count", Rf_ScalarReal((double)error->count));
  ckr_set(failure, "in_queries", Rf_ScalarLogical(error->in_queries));
  ckr_set(failure, "gpu", Rf_ScalarInteger(error->gpu));
  ckr_set(failure, "bytes", Rf_ScalarReal((double)error->bytes));
  ckr_set(failure, "message", Rf_mkString(error->message));
  Rf_setAttrib(failure, R_ClassSymbol, PROTECT(Rf_mkString("native_failure")));
  UNPROTECT(2);
  return failure;
}

void ckr_raise(ck_status status, const ck_error *error) {
  (void)ckr_call("abort_failure", Rf_list1(ckr_failure(status, error)));
  Rf_error("%s", error->message);
}

void ckr_check(ck_status status, const ck_error *error) {
  if (status != CK_OK)
    ckr_raise(status, error);
}
