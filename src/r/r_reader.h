// The parts of a source that only R code can read, such as a DelayedMatrix.
#ifndef CK_R_R_READER_H
#define CK_R_R_READER_H

#include "core/data/source.h"
#include "r/r_api.h"

// The reader is valid until the entry point returns.
const ck_reader *ckr_object_reader(SEXP part);

#endif
