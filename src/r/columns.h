// A column of an R vector or matrix, as core reads it.
#ifndef CK_R_COLUMNS_H
#define CK_R_COLUMNS_H

#include "core/data/source.h"
#include "r/r_api.h"

// Column `within`, counted from 0, of a `block` that has `rows` rows. It points into the block.
ck_column ckr_column(SEXP block, int64_t within, int64_t rows);

#endif
