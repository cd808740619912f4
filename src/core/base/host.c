// The one place that decides how many threads run, with the process id and the clock.
#include "core/base/host.h"

#include "core/base/base.h"
#include "core/base/cgroup.h"
#include "core/base/openmp.h"
#include "core/base/system_files.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <pthread.h>
#endif

// Waking a thread costs about as much as this many simple operations.
#define WORK_PER_THREAD 5e4

static int64_t loading_process;
static bool loaded_in_fork;
#ifdef _OPENMP
static int32_t processors;
#endif
static int64_t quota_threads = INT64_MAX;

// Whether this process was forked and has not called exec since, which Linux records in a flag. Its
// parent may have used OpenMP through any other library.
static bool forked_without_exec(void) {
  enum { FIELDS_BEFORE_FLAGS = 7, PF_FORKNOEXEC = 0x40 };
  char text[CK_SYSTEM_LINE];
  const char *field = ck_system_text("/proc/self", "stat", "", text) ? strrchr(text, ')') : NULL;
  for (int i = 0; field != NULL && i < FIELDS_BEFORE_FLAGS; i++)
    field = strchr(field + 1, ' ');
  return field != NULL && (strtoul(field, NULL, 10) & PF_FORKNOEXEC) != 0;
}

// Asking the system for the process id on every call would slow the smallest operations on arrays.
static int64_t known_process;

// Only glibc is relied on to drop a fork handler when the library is unloaded.
#ifdef __GLIBC__
static void note_fork(void) {
  known_process = getpid();
}
#endif

void ck_host_start(void) {
#ifdef __GLIBC__
  if (pthread_atfork(NULL, NULL, note_fork) == 0)
    note_fork();
#endif
#ifdef _OPENMP
  processors = omp_get_num_procs();
#endif
  loading_process = ck_process_id();
  loaded_in_fork = forked_without_exec();
  quota_threads = ck_cgroup_processors("");
}

#ifdef _OPENMP
// CRAN allows a package two cores while it is checked, and says so in a variable. The parallel
// package reads it in the same way.
static int64_t default_threads(void) {
  const int64_t threads = ck_min(omp_get_max_threads(), quota_threads);
  const char *limit = threads > 2 ? getenv("_R_CHECK_LIMIT_CORES_") : NULL;
  return limit != NULL && *limit != '\0' && strcasecmp(limit, "false") != 0 ? 2 : threads;
}
#endif

int32_t ck_threads_allowed(int32_t wanted) {
  // OpenMP's threads do not survive a fork, and a child that waits for them hangs.
  if (loaded_in_fork || ck_process_id() != loading_process)
    return 1;
#ifdef _OPENMP
  // A request may exceed the processors, but not so far that the system refuses to start a thread.
  const int64_t most = ck_min(omp_get_thread_limit(), 4 * (int64_t)processors);
  return (int32_t)ck_clamp(wanted > 0 ? wanted : default_threads(), 1, most);
#else
  (void)wanted;
  return 1;
#endif
}

// Never a number in between: GCC's OpenMP ends the threads that a smaller parallel region leaves
// out, and starting them again costs far more than their idling does.
int32_t ck_threads_for(int32_t allowed, double work) {
  const double useful = work / WORK_PER_THREAD;
  return useful >= 2 && 4 * useful >= allowed ? allowed : 1;
}

int32_t ck_thread_index(void) {
#ifdef _OPENMP
  return omp_get_thread_num();
#else
  return 0;
#endif
}

bool ck_has_openmp(void) {
#ifdef _OPENMP
  return true;
#else
  return false;
#endif
}

int64_t ck_process_id(void) {
  return known_process != 0 ? known_process : getpid();
}

double ck_seconds(void) {
  struct timespec now = {0, 0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
