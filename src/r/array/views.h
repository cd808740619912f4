// The entry points that share memory between arrays, or with other code, without a copy.
#ifndef CK_R_ARRAY_VIEWS_H
#define CK_R_ARRAY_VIEWS_H

#include "core/data/view.h"
#include "r/r_api.h"

SEXP ckr_array_layout(SEXP x);
SEXP ckr_array_permute(SEXP x, SEXP order);
SEXP ckr_array_slice(SEXP x, SEXP first, SEXP count, SEXP step);
SEXP ckr_array_reshape(SEXP x, SEXP dim);
SEXP ckr_array_pointer(SEXP x);
SEXP ckr_array_borrow(SEXP pointer, SEXP dim, SEXP strides, SEXP type, SEXP owner);

// Whether two arrays may share memory.
SEXP ckr_array_overlap(SEXP a, SEXP b);

// An array over memory that other code owns. It keeps `kept` alive. If `located`, the view must lie
// inside an allocation on a GPU or inside one of the package's buffers. Otherwise the memory is
// assumed to be the host's.
SEXP ckr_borrow(const ck_view *view, bool located, SEXP kept);

#endif
