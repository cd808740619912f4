// Describing a small input in R would take longer than fitting it.
#include "r/plain.h"

#include "core/base/sizes.h"
#include "core/data/source.h"
#include "r/columns.h"
#include "r/lists.h"
#include "r/r_api.h"

static bool holds_numbers(SEXP x) {
  return !Rf_isObject(x) && (TYPEOF(x) == REALSXP || TYPEOF(x) == INTSXP || TYPEOF(x) == LGLSXP);
}

static bool has_attribute(SEXP x, const char *name) {
  return !Rf_isNull(Rf_getAttrib(x, Rf_install(name)));
}

static bool is_plain_matrix(SEXP x, ckr_plain *plain) {
  if (!holds_numbers(x) || !Rf_isMatrix(x) || has_attribute(x, "scaled:center") ||
      has_attribute(x, "scaled:scale"))
    return false;
  SEXP dimnames = Rf_getAttrib(x, R_DimNamesSymbol);
  *plain = (ckr_plain){Rf_nrows(x), Rf_ncols(x), false,
                       Rf_isNull(dimnames) ? R_NilValue : VECTOR_ELT(dimnames, 1)};
  return true;
}

static bool is_plain_frame(SEXP x, ckr_plain *plain) {
  if (TYPEOF(x) != VECSXP || Rf_isS4(x) || !Rf_inherits(x, "data.frame"))
    return false;
  *plain = (ckr_plain){Rf_length(Rf_getAttrib(x, R_RowNamesSymbol)), Rf_length(x), true,
                       Rf_getAttrib(x, R_NamesSymbol)};
  for (int32_t j = 0; j < plain->columns; j++) {
    SEXP column = VECTOR_ELT(x, j);
    if (!holds_numbers(column) || Rf_isArray(column) || XLENGTH(column) != plain->rows)
      return false;
  }
  return true;
}

bool ckr_is_plain(SEXP x, ckr_plain *plain) {
  return (is_plain_matrix(x, plain) || is_plain_frame(x, plain)) && plain->rows > 0 &&
         plain->columns > 0 && plain->columns <= CK_MAX_COLUMNS;
}

SEXP ckr_plain_row_names(SEXP x) {
  if (TYPEOF(x) != VECSXP) {
    SEXP dimnames = Rf_getAttrib(x, R_DimNamesSymbol);
    return Rf_isNull(dimnames) ? R_NilValue : VECTOR_ELT(dimnames, 0);
  }
  // Only this function of base R tells automatic row names from the same numbers.
  SEXP call = PROTECT(Rf_lang2(Rf_install(".row_names_info"), x));
  const bool automatic = Rf_asInteger(Rf_eval(call, R_BaseEnv)) < 0;
  SEXP names = PROTECT(automatic ? R_NilValue : Rf_getAttrib(x, R_RowNamesSymbol));
  names = automatic ? names : Rf_coerceVector(names, STRSXP);
  UNPROTECT(2);
  return names;
}

// data.table changes the names of any data frame in place.
SEXP ckr_plain_column_names(const ckr_plain *plain) {
  return plain->is_frame ? Rf_duplicate(plain->column_names) : plain->column_names;
}

void ckr_plain_columns(SEXP x, const ckr_plain *plain, ck_column *columns) {
  for (int32_t j = 0; j < plain->columns; j++)
    columns[j] = plain->is_frame ? ckr_column(VECTOR_ELT(x, j), 0, plain->rows)
                                 : ckr_column(x, j, plain->rows);
}

// The numbers from 1 on, or `count` ones.
static SEXP numbered(int32_t count, bool ascending) {
  SEXP numbers = Rf_allocVector(INTSXP, count);
  for (int32_t j = 0; j < count; j++)
    INTEGER(numbers)[j] = ascending ? j + 1 : 1;
  return numbers;
}

static SEXP list_of(SEXP element) {
  SEXP list = Rf_allocVector(VECSXP, 1);
  SET_VECTOR_ELT(list, 0, element);
  return list;
}

SEXP ckr_plain_source(SEXP x, SEXP arg) {
  ckr_plain plain;
  if (!ckr_is_plain(x, &plain))
    return R_NilValue;
  const char *part_fields[] = {"arg",    "rows",  "names",  "row_names", "is_frame",
                               "blocks", "block", "within", ""};
  const char *fields[] = {"arg", "rows", "names", "row_names", "columns", "parts", "is_plain", ""};
  SEXP part = PROTECT(Rf_mkNamed(VECSXP, part_fields));
  SEXP source = PROTECT(Rf_mkNamed(VECSXP, fields));
  ckr_set(source, "arg", ckr_set(part, "arg", arg));
  ckr_set(source, "rows", ckr_set(part, "rows", Rf_ScalarReal(plain.rows)));
  ckr_set(source, "names", ckr_set(part, "names", ckr_plain_column_names(&plain)));
  ckr_set(source, "row_names", ckr_set(part, "row_names", ckr_plain_row_names(x)));
  ckr_set(part, "is_frame", Rf_ScalarLogical(plain.is_frame));
  SEXP blocks = ckr_set(part, "blocks", Rf_allocVector(VECSXP, plain.is_frame ? plain.columns : 1));
  for (R_xlen_t i = 0; i < XLENGTH(blocks); i++)
    SET_VECTOR_ELT(blocks, i, plain.is_frame ? VECTOR_ELT(x, i) : x);
  ckr_set(part, "block", numbered(plain.columns, plain.is_frame));
  ckr_set(part, "within", numbered(plain.columns, !plain.is_frame));
  ckr_set(source, "columns", Rf_ScalarInteger(plain.columns));
  ckr_set(source, "parts", list_of(part));
  ckr_set(source, "is_plain", Rf_ScalarLogical(TRUE));
  UNPROTECT(2);
  return source;
}

SEXP ckr_plain_shapes(SEXP list) {
  const int count = Rf_length(list);
  SEXP shapes = PROTECT(Rf_allocMatrix(INTSXP, count, 2));
  for (int i = 0; i < count; i++) {
    ckr_plain plain;
    const bool is_plain = ckr_is_plain(VECTOR_ELT(list, i), &plain);
    INTEGER(shapes)[i] = is_plain ? plain.rows : NA_INTEGER;
    INTEGER(shapes)[count + i] = is_plain ? plain.columns : NA_INTEGER;
  }
  UNPROTECT(1);
  return shapes;
}
