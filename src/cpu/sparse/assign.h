// The filter and the recheck for compressed rows.
#ifndef CK_CPU_SPARSE_ASSIGN_H
#define CK_CPU_SPARSE_ASSIGN_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cpu/assign_args.h"
#include "cpu/prepared.h"

// Allocate and fill the members of ck_cpu_centres that are for compressed rows.
ck_status ck_sparse_open_centres(ck_scope *scope, ck_cpu_centres *centres, int32_t capacity);
void ck_sparse_set_centres(const ck_backend *backend, const ck_cpu_centres *centres);

// Runs an assignment or a range search. Yinyang bounds are ignored.
ck_status ck_sparse_assign(const ck_backend *backend, const ck_assign_args *args);

#endif
