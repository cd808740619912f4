// The kinds of part that a source may have, from their descriptions in R. `picks` is NULL, or the
// stored column for each of the source's. Results are valid until the entry point returns.
#ifndef CK_R_PARTS_H
#define CK_R_PARTS_H

#include "core/data/source.h"
#include "r/glue.h"

// source.c

// The `within`-th run of `rows` values in `block`, counted from 0.
ck_column ckr_column(SEXP block, int64_t within, int64_t rows);
SEXP ckr_read_rows(SEXP source);

// files.c

const ck_reader *ckr_file_reader(SEXP file, const int32_t *picks);
SEXP ckr_file_layout(SEXP path, SEXP extension);

// objects.c

const ck_reader *ckr_object_reader(SEXP part);

#endif
