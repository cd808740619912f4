// The one way in which the glue calls the package's R functions. It finds them by name, so a
// function that is named in a call of ckr_call() cannot be renamed in R/ alone.
#ifndef CK_R_CALLBACK_H
#define CK_R_CALLBACK_H

#include "r/r_api.h"

// `arguments` is a new pairlist, such as Rf_list1() makes, or R_NilValue for none. It need not be
// protected, and its values are not evaluated. An error or an interrupt in the function jumps out
// of this call: see ckr_guarded() in hooks.h for use while core is running.
SEXP ckr_call(const char *function, SEXP arguments);

#endif
