// How much more host memory this process can use.
#ifndef CK_CPU_FREE_MEMORY_H
#define CK_CPU_FREE_MEMORY_H

#include "core/backend/backend.h"
#include "core/base/status.h"

ck_status ck_cpu_free_bytes(ck_backend *backend, int64_t *bytes);

#endif
