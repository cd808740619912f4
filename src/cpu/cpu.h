// The CPU back end's entry points.
#ifndef CK_CPU_CPU_H
#define CK_CPU_CPU_H

#include "core/backend/backend.h"
#include "core/base/status.h"

// `threads` is 0 for the default. `kernel` is NULL for the best one, or a name to force.
ck_status ck_cpu_open(int32_t threads, const char *kernel, ck_backend **backend, ck_error *error);

// The kernels that this processor can run, best first; NULL past the last.
const char *ck_cpu_kernel_name(int32_t index);

#endif
