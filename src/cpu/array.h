// The CPU's operations on strided arrays, as ck_array_ops describes them.
#ifndef CK_CPU_ARRAY_H
#define CK_CPU_ARRAY_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/array_args.h"

ck_status ck_cpu_map(ck_backend *backend, const ck_map *job);
ck_status ck_cpu_reduce(ck_backend *backend, const ck_reduction *job);
ck_status ck_cpu_gather_scatter(ck_backend *backend, const ck_gather_args *job);
ck_status ck_cpu_select(ck_backend *backend, const ck_select_args *job);
ck_status ck_cpu_gemm(ck_backend *backend, const ck_gemm_args *job);
ck_status ck_cpu_wait_for(ck_backend *backend, double seconds, bool *finished);
ck_status ck_cpu_overflow_flags(ck_backend *backend, int32_t **flags);

// Sets the function that multiplies matrices of doubles. ck_cpu_gemm() fails until one is set.
typedef void (*ck_blas)(const ck_gemm_args *args);
void ck_cpu_use_blas(ck_blas multiply);

#endif
