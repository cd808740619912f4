// The rows of a call, from their description in R/input-source.R.
#ifndef CK_R_SOURCE_H
#define CK_R_SOURCE_H

#include "core/data/input.h"
#include "core/data/source.h"
#include "r/hooks.h"
#include "r/r_api.h"

// Points into the vectors that `source` describes. Valid until the entry point returns.
ck_source ckr_source(SEXP source);

// The rows together with the weights, metric and precision in `input`, and hooks under `guard`.
ck_input ckr_read_input(SEXP input, const ck_source *source, ckr_guard *guard);

// Entry point: the rows of `input` that ck_usable_rows() keeps, from 0; NULL if that is all rows;
// or a failure.
SEXP ckr_usable_rows(SEXP input);

// Entry point: the rows in use, or the `span` of them, as a matrix of doubles; or a failure.
SEXP ckr_read_rows(SEXP source);

#endif
