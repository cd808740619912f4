// Asks the system how much more memory this process can use. On Linux that takes up to a dozen
// small reads of /proc and /sys, so it is not for the smallest jobs.
#include "cpu/free_memory.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/cgroup.h"
#include "core/base/status.h"
#include "core/base/system_files.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static int64_t system_free_bytes(int32_t threads) {
  MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
  (void)threads;
  if (!GlobalMemoryStatusEx(&memory))
    return INT64_MAX;
  return ck_min((int64_t)memory.ullAvailPhys, (int64_t)memory.ullAvailVirtual);
}
#else
#include <sys/resource.h>
#include <unistd.h>

enum { KILOBYTE = 1024, THREAD_STACK = 8 << 20 };

// Only Linux says how much is available. Other systems count their file caches as used, so there
// half of the physical memory is assumed.
static int64_t available(void) {
  const int64_t kilobytes = ck_system_number("/proc", "meminfo", "MemAvailable:", -1);
  if (kilobytes >= 0)
    return kilobytes * KILOBYTE;
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? pages / 2 * sysconf(_SC_PAGESIZE) : INT64_MAX;
}

// Lowers `bytes` to what a resource limit still allows. Such a limit also counts the stacks of
// threads, which may not have started yet.
static int64_t within_limit(int resource, const char *used, int32_t threads, int64_t bytes) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > (rlim_t)(INT64_MAX / 2) ||
      limit.rlim_cur == RLIM_INFINITY)
    return bytes;
  const int64_t used_bytes = ck_system_number("/proc/self", "status", used, 0) * KILOBYTE;
  return ck_min(bytes,
                (int64_t)limit.rlim_cur - used_bytes - (int64_t)(threads - 1) * THREAD_STACK);
}

static int64_t system_free_bytes(int32_t threads) {
  int64_t bytes = ck_min(available(), ck_cgroup_free_bytes(""));
#ifdef RLIMIT_AS
  bytes = within_limit(RLIMIT_AS, "VmSize:", threads, bytes);
#endif
  return within_limit(RLIMIT_DATA, "VmData:", threads, bytes);
}
#endif

ck_status ck_cpu_free_bytes(ck_backend *backend, int64_t *bytes) {
  *bytes = ck_max(system_free_bytes(backend->threads), 0);
  return CK_OK;
}
