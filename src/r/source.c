// Turns the description that R/input-source.R makes into a ck_source: pointers only, no copy.
#include "r/source.h"

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/io/load.h"
#include "core/io/nonfinite.h"
#include "core/math/dtype.h"
#include "r/array/run.h"
#include "r/columns.h"
#include "r/conditions.h"
#include "r/device.h"
#include "r/files.h"
#include "r/hooks.h"
#include "r/host_pass.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/r_reader.h"

#include <string.h>

static const ck_column *columns_of(SEXP part, int64_t rows, int32_t count) {
  SEXP blocks = ckr_field(part, "blocks");
  SEXP block = ckr_field(part, "block");
  SEXP within = ckr_field(part, "within");
  const bool single = ckr_flag_field(part, "single");
  ckr_keep_cells(part, "blocks", blocks);
  ck_column *columns = (ck_column *)R_alloc((size_t)count, sizeof *columns);
  for (int32_t j = 0; j < count; j++) {
    columns[j] =
        ckr_column(VECTOR_ELT(blocks, INTEGER_ELT(block, j) - 1), INTEGER_ELT(within, j) - 1, rows);
    if (single && columns[j].type == CK_COLUMN_INT32)
      columns[j].type = CK_COLUMN_FLOAT;
  }
  return columns;
}

// For each column of the source, its position in the stored matrix, from 0. NULL if column j is
// stored column j for every j.
static const int32_t *stored_columns_of(SEXP part, int32_t count) {
  SEXP within = ckr_field(part, "within");
  int32_t *stored_columns = (int32_t *)R_alloc((size_t)count, sizeof *stored_columns);
  bool in_order = true;
  for (int32_t j = 0; j < count; j++) {
    stored_columns[j] = INTEGER_ELT(within, j) - 1;
    in_order = in_order && stored_columns[j] == j;
  }
  return in_order ? NULL : stored_columns;
}

static SEXP kept_slot(SEXP part, const char *name) {
  SEXP slot = R_do_slot(ckr_field(part, "sparse"), Rf_install(name));
  ckr_keep_cells(part, name, slot);
  return slot;
}

static const ck_csc *compressed_of(SEXP part, const int32_t *stored_columns) {
  ck_csc *compressed = (ck_csc *)R_alloc(1, sizeof *compressed);
  compressed->starts = INTEGER_RO(kept_slot(part, "p"));
  compressed->rows = INTEGER_RO(kept_slot(part, "i"));
  compressed->values = REAL_RO(kept_slot(part, "x"));
  compressed->stored_columns = stored_columns;
  return compressed;
}

static ck_part part_of(SEXP described, int64_t first, int32_t columns) {
  SEXP array = ckr_field(described, "array");
  SEXP sparse = ckr_field(described, "sparse");
  SEXP file = ckr_field(described, "file");
  ck_part part = {.first = first, .rows = ckr_int_field(described, "rows")};
  if (!Rf_isNull(array))
    part.view = ckr_ready_view(array);
  else if (!Rf_isNull(sparse))
    part.compressed = compressed_of(described, stored_columns_of(described, columns));
  else if (!Rf_isNull(file))
    part.reader = ckr_file_reader(file, stored_columns_of(described, columns));
  else if (!Rf_isNull(ckr_field(described, "object")))
    part.reader = ckr_object_reader(described);
  else
    part.columns = columns_of(described, part.rows, columns);
  return part;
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
                     .kept = Rf_isNull(kept) ? NULL : INTEGER_RO(kept),
                     .divisors = ckr_doubles_field(source, "divisors")};
}

ck_input ckr_read_input(SEXP input, const ck_source *source, ckr_guard *guard) {
  static const char *const metrics[] = {
      [CK_METRIC_L2] = "L2", [CK_METRIC_COSINE] = "cos", [CK_METRIC_DOT] = "dot", NULL};
  static const char *const types[] = {
      [CK_DTYPE_DOUBLE] = "double", [CK_DTYPE_SINGLE] = "single", [CK_DTYPE_HALF] = "half", NULL};
  return (ck_input){.source = source,
                    .weights = ckr_doubles_field(input, "weights"),
                    .metric = (ck_metric)ckr_choice_field(input, "metric", metrics),
                    .precision = (ck_dtype)ckr_choice_field(input, "precision", types),
                    .hooks = ckr_hooks(guard, ckr_flag_field(input, "print_passes"))};
}

typedef struct {
  SEXPTYPE type;
  R_xlen_t length;
} vector_request;

static SEXP allocate(void *data) {
  const vector_request *request = data;
  return Rf_allocVector(request->type, request->length);
}

// Replaces R's error for a failed allocation, which has no class.
static SEXP refuse_vector(SEXP condition, void *data) {
  (void)condition;
  const vector_request *request = data;
  const size_t cell = request->type == REALSXP ? sizeof(double) : sizeof(int);
  ck_error error = {0};
  const ck_status status = ck_fail(
      &error, CK_ERROR_MEMORY,
      "Reading these rows takes %.1f GB, which R cannot allocate. Use fewer rows at a time.",
      (double)request->length * (double)cell / 1e9);
  return ckr_failure(status, &error);
}

// A vector of integers or doubles, or a failure if R cannot allocate it. Catching R's error takes
// longer than reading a few rows, so it is not done for a short vector.
static SEXP vector_or_failure(SEXPTYPE type, int64_t length) {
  if (length < 1 << 16)
    return Rf_allocVector(type, (R_xlen_t)length);
  vector_request request = {type, (R_xlen_t)length};
  return R_tryCatchError(allocate, &request, refuse_vector, &request);
}

static SEXP first_integers(SEXP integers, int64_t count) {
  SEXP first = vector_or_failure(INTSXP, count);
  if (TYPEOF(first) == INTSXP && count > 0)
    memcpy(INTEGER(first), INTEGER_RO(integers), (size_t)count * sizeof(int));
  return first;
}

SEXP ckr_usable_rows(SEXP input) {
  const ck_source rows = ckr_source(ckr_field(input, "source"));
  SEXP kept = vector_or_failure(INTSXP, rows.rows);
  if (TYPEOF(kept) != INTSXP)
    return kept;
  PROTECT(kept);
  ckr_host_pass pass = {.guard.jump = PROTECT(R_MakeUnwindCont())};
  const ck_input described = ckr_read_input(input, &rows, &pass.guard);
  int64_t count = 0;
  ck_status status = ckr_begin_pass(&pass, ckr_pass_device(input), true);
  if (status == CK_OK)
    status = ck_usable_rows(pass.backend, &described, INTEGER(kept), &count);
  SEXP result = ckr_end_pass(&pass, status, kept);
  if (status == CK_OK)
    result = count == rows.rows ? R_NilValue : first_integers(kept, count);
  UNPROTECT(2);
  return result;
}

SEXP ckr_read_rows(SEXP source) {
  const double *span = ckr_doubles_field(source, "span"); // NULL, or a first row and a count
  const ck_source all = ckr_source(source);
  const ck_source rows =
      span == NULL ? all : ck_source_slice(&all, (int64_t)span[0], (int64_t)span[1]);
  SEXP cells = vector_or_failure(REALSXP, rows.rows * rows.columns);
  if (TYPEOF(cells) != REALSXP)
    return cells;
  PROTECT(cells);
  SEXP dim = PROTECT(Rf_allocVector(INTSXP, 2));
  INTEGER(dim)[0] = (int)rows.rows;
  INTEGER(dim)[1] = rows.columns;
  Rf_setAttrib(cells, R_DimSymbol, dim);
  ckr_host_pass pass = {.guard.jump = PROTECT(R_MakeUnwindCont())};
  ck_status status =
      ckr_begin_pass(&pass, (ckr_device){.threads = 1}, ckr_flag_field(source, "shows_bar"));
  if (status == CK_OK)
    status = ck_read_by_column(pass.backend, &rows, REAL(cells));
  SEXP result = ckr_end_pass(&pass, status, cells);
  UNPROTECT(3);
  return result;
}
