// The parts of a source that lie in files.
#ifndef CK_R_FILES_H
#define CK_R_FILES_H

#include "core/data/source.h"
#include "r/r_api.h"

// A reader for the file that R/input-file.R describes. `stored_columns` is NULL, or the stored
// column for each column of the source. The reader is valid until the entry point returns.
const ck_reader *ckr_file_reader(SEXP file, const int32_t *stored_columns);

// Entry point: reads a file's header. Returns its layout as a list, or a failure.
SEXP ckr_file_layout(SEXP path, SEXP extension);

#endif
