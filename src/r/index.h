// The indexes that R keeps between searches. R/neighbours-index.R holds each by a handle, an
// external pointer, which is closed when it is new or has been unserialised.
#ifndef CK_R_INDEX_H
#define CK_R_INDEX_H

#include "core/base/status.h"
#include "core/neighbours/params.h"
#include "r/hooks.h"
#include "r/r_api.h"

#include <stdbool.h>

// Entry point: a new handle.
SEXP ckr_index_handle(void);

// Entry point: closes a handle, and opens it again. `state` is a list with the `input`, whose parts
// must be R's own matrices, and the `resources`. It is kept while the handle is open, and is never
// serialised. Returns R's NULL, or a failure.
SEXP ckr_index_open(SEXP handle, SEXP state);

// Entry point: the state of an open handle, or R's NULL. A handle that is being searched gives
// FALSE, and must then be left alone. Anything but a handle gives NA.
SEXP ckr_index_state(SEXP handle);

// Searches an open handle. It is closed after a failure that may have spoilt it.
ck_status ckr_index_search(SEXP handle, ckr_guard *guard, const ck_knn_params *params,
                           ck_knn_profile *profile, ck_error *error);

bool ckr_has_open_index(void);

// Closes every handle but those that are being searched. Returns whether there are none of those.
bool ckr_close_indexes(void);

#endif
