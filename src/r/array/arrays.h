// The entry points that read or write the cells of arrays.
#ifndef CK_R_ARRAY_ARRAYS_H
#define CK_R_ARRAY_ARRAYS_H

#include "core/data/array_args.h"
#include "core/math/dtype.h"
#include "r/array/handles.h"
#include "r/array/run.h"
#include "r/r_api.h"

// Copies the array's cells to `host`, in R's order and converted to `type`.
void ckr_download(ckr_array array, ck_dtype type, void *host, ckr_report report);

SEXP ckr_array_new(SEXP values, SEXP dim, SEXP type, SEXP gpu);
SEXP ckr_array_values(SEXP x);
SEXP ckr_array_alike(SEXP a, SEXP b);
SEXP ckr_array_map(SEXP op, SEXP a, SEXP b, SEXP out);
SEXP ckr_array_reduce(SEXP op, SEXP x, SEXP dim, SEXP skip_na, SEXP type);
SEXP ckr_array_gemm(SEXP a, SEXP b, SEXP factors, SEXP out);

// The CPU back end's matrix product, by R's own BLAS.
void ckr_blas(const ck_gemm_args *args);

#endif
