// Asks the system how much more memory this process can use. On Linux that takes up to a dozen
// small reads of /proc and /sys, so it is not for the smallest jobs.
#include "cpu/free_memory.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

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

enum { LONGEST_PATH = 1024, KILOBYTE = 1024, THREAD_STACK = 8 << 20 };

// Finds the first line of a file in which `key` starts a word, and copies the rest of that line to
// `text`. Returns whether there is such a line.
static bool text_after(const char *path, const char *key, char text[LONGEST_PATH]) {
  FILE *file = fopen(path, "r");
  if (file == NULL)
    return false;
  const char *found = NULL;
  while (found == NULL && fgets(text, LONGEST_PATH, file) != NULL) {
    found = strstr(text, key);
    found = found == NULL || (found > text && isalpha((unsigned char)found[-1])) ? NULL : found;
  }
  (void)fclose(file);
  if (found != NULL)
    memmove(text, found + strlen(key), strlen(found) - strlen(key) + 1);
  return found != NULL;
}

static int64_t number_after(const char *folder, const char *name, const char *key,
                            int64_t otherwise) {
  char path[2 * LONGEST_PATH];
  char text[LONGEST_PATH];
  char *end = text;
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  const int64_t number = text_after(path, key, text) ? strtoll(text, &end, 10) : 0;
  return end == text ? otherwise : number;
}

// Only Linux says how much is available. Other systems count their file caches as used, so there
// half of the physical memory is assumed.
static int64_t available(void) {
  const int64_t kilobytes = number_after("/proc", "meminfo", "MemAvailable:", -1);
  if (kilobytes >= 0)
    return kilobytes * KILOBYTE;
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? pages / 2 * sysconf(_SC_PAGESIZE) : INT64_MAX;
}

// The names that one version of Linux's control groups uses.
typedef struct {
  const char *entry;
  const char *root;
  const char *limit;
  const char *used;
  const char *inactive_cache;
  const char *active_cache;
} cgroup_names;

// Lowers `bytes` to what the process's control group and its ancestors still allow. Their file
// caches count as free, since the system can drop them.
static int64_t within_cgroups(cgroup_names names, int64_t bytes) {
  char own[LONGEST_PATH];
  char folder[LONGEST_PATH + 32];
  if (!text_after("/proc/self/cgroup", names.entry, own))
    return bytes;
  own[strcspn(own, "\n")] = '\0';
  for (char *end = own + strlen(own); end != NULL; end = strrchr(own, '/')) {
    *end = '\0';
    (void)snprintf(folder, sizeof folder, "%s%s", names.root, own);
    const int64_t limit = number_after(folder, names.limit, "", INT64_MAX);
    if (limit > INT64_MAX / 2)
      continue;
    const int64_t used = number_after(folder, names.used, "", 0) -
                         number_after(folder, "memory.stat", names.inactive_cache, 0) -
                         number_after(folder, "memory.stat", names.active_cache, 0);
    bytes = ck_min(bytes, limit - ck_max(used, 0));
  }
  return bytes;
}

// Lowers `bytes` to what a resource limit still allows. Such a limit also counts the stacks of
// threads, which may not have started yet.
static int64_t within_limit(int resource, const char *used, int32_t threads, int64_t bytes) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > (rlim_t)(INT64_MAX / 2) ||
      limit.rlim_cur == RLIM_INFINITY)
    return bytes;
  const int64_t used_bytes = number_after("/proc/self", "status", used, 0) * KILOBYTE;
  return ck_min(bytes,
                (int64_t)limit.rlim_cur - used_bytes - (int64_t)(threads - 1) * THREAD_STACK);
}

static int64_t system_free_bytes(int32_t threads) {
  const cgroup_names version_1 = {":memory:",
                                  "/sys/fs/cgroup/memory",
                                  "memory.limit_in_bytes",
                                  "memory.usage_in_bytes",
                                  "total_inactive_file ",
                                  "total_active_file "};
  const cgroup_names version_2 = {
      "0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file ", "active_file "};
  int64_t bytes = within_cgroups(version_2, within_cgroups(version_1, available()));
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
