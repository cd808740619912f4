// The seam for tests: four calls that the rest of the glue makes, which do nothing unless a test
// has asked for it, and the entry points that only R/testing.R uses.
#ifndef CK_R_TESTING_H
#define CK_R_TESTING_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/distributed/resources.h"
#include "r/r_api.h"

// `settings` is the list from test_settings() in R/testing.R, or R's NULL for the defaults.
ck_test_settings ckr_read_test_settings(SEXP settings);

// The settings for a back end on a device of `resources`, or on CK_HOST.
ck_test_settings ckr_test_settings_for(const ck_resources *resources, int32_t device);

// Lets the failpoint make a newly opened back end fail: see core/backend/fault_injection.h.
ck_status ckr_test_wrap_backend(ck_backend **backend);

// Sends this process a SIGINT if the failpoint says that this poll for interrupts is to fail.
void ckr_test_poll(void);

// Entry points. R/testing.R says what each returns.
SEXP ckr_failpoint_set(SEXP events, SEXP first, SEXP last);
SEXP ckr_live_blocks(void);
SEXP ckr_overflow_counts(SEXP gpu);
SEXP ckr_kernel_names(SEXP on_gpu);
SEXP ckr_host_free_bytes(void);
SEXP ckr_cgroup_limits(SEXP root);

#endif
