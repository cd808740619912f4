// Passes the layout of a file between core and R/input-file.R.
#include "r/files.h"

#include "core/base/status.h"
#include "core/data/source.h"
#include "core/io/file.h"
#include "core/io/file_header.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"

static const char *native_path(SEXP path) {
  return Rf_translateChar(STRING_ELT(path, 0));
}

const ck_reader *ckr_file_reader(SEXP file, const int32_t *stored_columns) {
  ck_file *reader = (ck_file *)R_alloc(1, sizeof *reader);
  *reader = (ck_file){.path = native_path(ckr_field(file, "path")),
                      .label = native_path(ckr_field(file, "label")),
                      .layout = {.kind = ckr_string_field(file, "kind")[0],
                                 .size = ckr_int_field(file, "size"),
                                 .prefix = ckr_int_field(file, "prefix"),
                                 .offset = (int64_t)ckr_double_field(file, "offset"),
                                 .step = (int64_t)ckr_double_field(file, "step"),
                                 .big_endian = ckr_flag_field(file, "big_endian"),
                                 .by_column = ckr_flag_field(file, "by_column")},
                      .stored_columns = stored_columns,
                      .missing = ckr_double_field(file, "missing"),
                      .is_mapped = ckr_flag_field(file, "is_mapped"),
                      .stamp.bytes = (int64_t)ckr_double_field(file, "bytes")};
  ck_file_start(reader);
  return &reader->reader;
}

SEXP ckr_file_layout(SEXP path, SEXP extension) {
  ck_layout layout;
  ck_error error = {0};
  int64_t bytes = 0;
  const ck_status status =
      ck_file_layout(native_path(path), CHAR(STRING_ELT(extension, 0)), &layout, &bytes, &error);
  if (status != CK_OK)
    return ckr_failure(status, &error);
  const char *names[] = {"kind",      "size", "prefix",  "offset", "step", "big_endian",
                         "by_column", "rows", "columns", "bytes",  ""};
  SEXP file = PROTECT(Rf_mkNamed(VECSXP, names));
  const char kind[] = {layout.kind, '\0'};
  ckr_set(file, "kind", Rf_mkString(kind));
  ckr_set(file, "size", Rf_ScalarInteger(layout.size));
  ckr_set(file, "prefix", Rf_ScalarInteger(layout.prefix));
  ckr_set(file, "offset", Rf_ScalarReal((double)layout.offset));
  ckr_set(file, "step", Rf_ScalarReal((double)layout.step));
  ckr_set(file, "big_endian", Rf_ScalarLogical(layout.big_endian));
  ckr_set(file, "by_column", Rf_ScalarLogical(layout.by_column));
  ckr_set(file, "rows", Rf_ScalarReal((double)layout.rows));
  ckr_set(file, "columns", Rf_ScalarReal((double)layout.columns));
  ckr_set(file, "bytes", Rf_ScalarReal((double)bytes));
  UNPROTECT(1);
  return file;
}
