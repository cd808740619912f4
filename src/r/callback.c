// Evaluates calls of the package's R functions.
#include "r/callback.h"

#include "r/r_api.h"

SEXP ckr_call(const char *function, SEXP arguments) {
  PROTECT(arguments);
  for (SEXP cell = arguments; cell != R_NilValue; cell = CDR(cell))
    SETCAR(cell, Rf_lang2(R_QuoteSymbol, CAR(cell)));
  SEXP call = PROTECT(Rf_lcons(Rf_install(function), arguments));
  SEXP package = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("cudakmeans"))));
  SEXP result = Rf_eval(call, package);
  UNPROTECT(4);
  return result;
}
