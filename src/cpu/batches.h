// The CPU's operations on batches, as ck_batch_ops describes them.
#ifndef CK_CPU_BATCHES_H
#define CK_CPU_BATCHES_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/math/problem.h"

bool ck_cpu_suits_batch(const ck_backend *backend, ck_problem_shape shape);
int64_t ck_cpu_set_bytes(const ck_backend *backend, int32_t rows, int32_t columns);
int64_t ck_cpu_problem_bytes(const ck_backend *backend, int32_t rows, int32_t k, int32_t columns);
ck_status ck_cpu_prepare_sets(ck_backend *backend, const ck_row_set *host, const ck_row_set *sets,
                              int32_t count);
ck_status ck_cpu_run_problems(ck_backend *backend, const ck_problem *host, ck_problem *problems,
                              int32_t count);

#endif
