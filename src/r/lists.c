// Reads and fills the named lists that pass between R code and the entry points.
#include "r/lists.h"

#include "r/r_api.h"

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

// `colnames<-` and others give an ALTREP wrapper around the vector that has the cells. R code that
// runs during a poll can make the wrapper take a duplicate instead, and R could then free the
// first.
static SEXP unwrapped(SEXP vector) {
  while (ALTREP(vector) && TYPEOF(R_altrep_data1(vector)) == TYPEOF(vector))
    vector = R_altrep_data1(vector);
  return vector;
}

void ckr_keep_cells(SEXP owner, const char *name, SEXP value) {
  const bool is_list = TYPEOF(value) == VECSXP;
  for (R_xlen_t i = 0; i < (is_list ? Rf_xlength(value) : 1); i++) {
    SEXP vector = is_list ? VECTOR_ELT(value, i) : value;
    if (unwrapped(vector) == vector)
      continue;
    SEXP symbol = Rf_install(name);
    Rf_setAttrib(owner, symbol, PROTECT(Rf_cons(unwrapped(vector), Rf_getAttrib(owner, symbol))));
    UNPROTECT(1);
  }
}

const double *ckr_doubles_field(SEXP list, const char *name) {
  SEXP value = ckr_field(list, name);
  ckr_keep_cells(list, name, value);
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

SEXP ckr_numbers(const int64_t *values, int32_t count) {
  SEXP numbers = Rf_allocVector(REALSXP, count);
  for (int32_t i = 0; i < count; i++)
    REAL(numbers)[i] = (double)values[i];
  return numbers;
}
