// Lets a test make a back end's operations fail.
#ifndef CK_CORE_BACKEND_FAULT_INJECTION_H
#define CK_CORE_BACKEND_FAULT_INJECTION_H

#include "core/backend/backend.h"
#include "core/base/status.h"

// Puts a back end that has just been opened behind the failpoint, if one is set. If this fails, the
// back end is closed and *backend is NULL.
ck_status ck_inject_faults(ck_backend **backend);

#endif
