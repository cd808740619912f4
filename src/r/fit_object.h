// Makes the object that kmeans_cuda() returns. amend_fit() in R/kmeans-result.R adds what only some
// fits have.
#ifndef CK_R_FIT_OBJECT_H
#define CK_R_FIT_OBJECT_H

#include "core/kmeans/params.h"
#include "core/math/fit_rules.h"
#include "r/r_api.h"

// The vectors that all fits of a call share.
typedef struct {
  SEXP shared;
  bool weighted;
  bool uses_minibatches;
  bool limits_sizes;
  bool has_average;
} ckr_fit_maker;

// Returns an object that the caller must protect while it uses the maker.
SEXP ckr_open_fit_maker(ckr_fit_maker *maker, SEXP input, const ck_kmeans_params *params,
                        bool on_gpu);

// An object that has only its centres, labels, sizes and sums of squares, which are not yet filled.
SEXP ckr_allocate_fit(const ckr_fit_maker *maker, int64_t rows, int32_t columns, int32_t k);

// A ck_fit that points to those four.
ck_fit ckr_arrays_of_fit(SEXP object);
SEXP ckr_centres_of_fit(SEXP object);

// Either may be R's NULL.
typedef struct {
  SEXP rows;
  SEXP columns;
} ckr_dimnames;

// Adds all else to an object whose four arrays have been filled.
void ckr_complete_fit(const ckr_fit_maker *maker, SEXP object, const ck_fit *fit,
                      ckr_dimnames names);

// As a CHARSXP.
SEXP ckr_ending_name(const ckr_fit_maker *maker, ck_ending ending);

#endif
