// The matrix product of strided arrays.
#ifndef CK_CORE_ARRAY_MATMUL_H
#define CK_CORE_ARRAY_MATMUL_H

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/view.h"

CK_BEGIN_C

// out = alpha a b + beta out, for matrices. `out` has a floating type. The product is computed in
// that type, or in a wider one if a factor or the back end needs it.
ck_status ck_array_gemm(ck_scope *scope, double alpha, const ck_view *a, const ck_view *b,
                        double beta, const ck_view *out);

// The checks of ck_array_gemm(), for a caller that has yet to allocate `out`.
ck_status ck_array_gemm_check(const ck_view *a, const ck_view *b, const ck_view *out,
                              ck_error *error);

CK_END_C

#endif
