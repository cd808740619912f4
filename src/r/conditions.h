// How a failure reaches R code. A fit, a prediction or a search returns ckr_failure(), so that R
// can word the error with the names in the user's data. Operations on arrays raise theirs directly.
#ifndef CK_R_CONDITIONS_H
#define CK_R_CONDITIONS_H

#include "core/base/status.h"
#include "r/r_api.h"

// A list of class "native_failure", with rows and columns counted from 1.
SEXP ckr_failure(ck_status status, const ck_error *error);

// The status and message of one of the package's conditions.
ck_status ckr_read_condition(SEXP condition, ck_error *error);

// Raises the failure as a classed R error. No back end may be open, since nothing would close it.
_Noreturn void ckr_raise(ck_status status, const ck_error *error);

// As ckr_raise(), unless `status` is CK_OK.
void ckr_check(ck_status status, const ck_error *error);

#endif
