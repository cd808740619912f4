// Turns the description that R/source.R makes into a ck_source: pointers only, no copy.
#include "arrays.h"

// The `within`-th run of `rows` values in `block`, counted from 0.
static ck_column column_of(SEXP block, int64_t within, int64_t rows) {
  const int64_t first = within * rows;
  if (first < 0 || first + rows > Rf_xlength(block))
    Rf_error("a column holds fewer values than its class claims");
  switch (TYPEOF(block)) {
  case REALSXP:
    return (ck_column){REAL_RO(block) + first,
                       Rf_inherits(block, "integer64") ? CK_INT64 : CK_DOUBLE};
  case INTSXP:
    return (ck_column){INTEGER_RO(block) + first, CK_INT32};
  case LGLSXP:
    return (ck_column){LOGICAL_RO(block) + first, CK_INT32};
  default:
    Rf_error("a column is not stored as numbers, though its class claims so");
  }
}

static ck_part part_of(SEXP part, int64_t first, int32_t n_columns) {
  SEXP blocks = ckr_field(part, "blocks");
  SEXP block = ckr_field(part, "block");
  SEXP within = ckr_field(part, "within");
  const int64_t rows = ckr_int_field(part, "rows");
  const ck_view *view = ckr_ready_view(ckr_field(part, "array"));
  if (view != NULL)
    return (ck_part){.first = first, .rows = rows, .view = view};
  ck_column *columns = (ck_column *)R_alloc((size_t)n_columns, sizeof *columns);
  for (int32_t j = 0; j < n_columns; j++)
    columns[j] =
        column_of(VECTOR_ELT(blocks, INTEGER_ELT(block, j) - 1), INTEGER_ELT(within, j) - 1, rows);
  return (ck_part){.first = first, .rows = rows, .columns = columns};
}

ck_source ckr_source(SEXP source) {
  SEXP described = ckr_field(source, "parts");
  SEXP kept = ckr_field(source, "kept");
  const int32_t columns = ckr_int_field(source, "columns");
  const int32_t n_parts = Rf_length(described);
  ck_part *parts = (ck_part *)R_alloc((size_t)n_parts, sizeof *parts);
  int64_t rows = 0;
  for (int32_t i = 0; i < n_parts; i++) {
    parts[i] = part_of(VECTOR_ELT(described, i), rows, columns);
    rows += parts[i].rows;
  }
  return (ck_source){.rows = Rf_isNull(kept) ? rows : Rf_xlength(kept),
                     .columns = columns,
                     .n_parts = n_parts,
                     .parts = parts,
                     .kept = Rf_isNull(kept) ? NULL : INTEGER_RO(kept)};
}

// The complete rows, from 0, or NULL when all are.
SEXP ckr_complete_rows(SEXP source) {
  const ck_source rows = ckr_source(source);
  SEXP kept = PROTECT(Rf_allocVector(INTSXP, (R_xlen_t)rows.rows));
  const int64_t step = ck_round_up(ck_ceil_div(1 << 24, rows.columns), 1024);
  int64_t count = 0;
  for (int64_t first = 0; first < rows.rows; first += step) {
    R_CheckUserInterrupt();
    count += ck_source_complete_rows(&rows, first, ck_min(step, rows.rows - first),
                                     INTEGER(kept) + count);
  }
  SEXP result = count == rows.rows ? R_NilValue : Rf_xlengthgets(kept, (R_xlen_t)count);
  UNPROTECT(1);
  return result;
}

// All cells as doubles, by column. For small inputs, such as a start or weights.
SEXP ckr_read_cells(SEXP source) {
  const ck_source rows = ckr_source(source);
  SEXP cells = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)(rows.rows * rows.columns)));
  ck_source_read(&rows, 0, rows.rows, 0, rows.columns, REAL(cells), 1, rows.rows);
  UNPROTECT(1);
  return cells;
}
