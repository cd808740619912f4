// The host's threads, process id and clock.
#ifndef CK_CORE_BASE_HOST_H
#define CK_CORE_BASE_HOST_H

#include "core/base/base.h"

CK_BEGIN_C

// Call once, when the library is loaded.
void ck_host_start(void);

// The most threads that a call may use. `wanted` is the number that the user asked for, or 0.
int32_t ck_threads_allowed(int32_t wanted);

// The number of threads to use for `work` simple operations: `allowed`, or 1 if there is too
// little.
int32_t ck_threads_for(int32_t allowed, double work);

// Run the loop that follows on `threads` threads, with OpenMP's static or dynamic schedule.
#ifdef _OPENMP
#define CK_PARALLEL_FOR(threads) CK_OMP(parallel for schedule(static) num_threads(threads))
#define CK_PARALLEL_DYNAMIC(threads) CK_OMP(parallel for schedule(dynamic) num_threads(threads))
#else
#define CK_PARALLEL_FOR(threads) (void)(threads);
#define CK_PARALLEL_DYNAMIC(threads) (void)(threads);
#endif

// This thread's number inside a parallel region.
int32_t ck_thread_index(void);

bool ck_has_openmp(void);
int64_t ck_process_id(void);
double ck_seconds(void);

CK_END_C

#endif
