// Points core at a column inside one of R's vectors.
#include "r/columns.h"

#include "core/data/source.h"
#include "r/r_api.h"

ck_column ckr_column(SEXP block, int64_t within, int64_t rows) {
  const int64_t first = within * rows;
  if (first < 0 || first + rows > Rf_xlength(block))
    Rf_error("a column holds fewer values than its class claims");
  switch (TYPEOF(block)) {
  case REALSXP:
    return (ck_column){REAL_RO(block) + first,
                       Rf_inherits(block, "integer64") ? CK_COLUMN_INT64 : CK_COLUMN_DOUBLE};
  case INTSXP:
    return (ck_column){INTEGER_RO(block) + first, CK_COLUMN_INT32};
  case LGLSXP:
    return (ck_column){LOGICAL_RO(block) + first, CK_COLUMN_INT32};
  default:
    Rf_error("a column is not stored as numbers, though its class claims so");
  }
}
