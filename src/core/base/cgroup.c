// Finds this process's control groups in /proc/self/cgroup, and reads their limits. Version 1 has a
// hierarchy of groups for each controller, version 2 has one for all, and a system may mix them.
#include "core/base/cgroup.h"

#include "core/base/base.h"
#include "core/base/system_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Reads what the group in `folder` allows, or INT64_MAX if it sets no limit.
typedef int64_t (*limit_reader)(const char *folder);

// Whether `name` is in a list such as "cpu,cpuacct". An empty name is only in an empty list.
static bool is_listed(const char *name, const char *list) {
  for (;; list++) {
    const size_t length = strcspn(list, ",");
    if (length == strlen(name) && strncmp(list, name, length) == 0)
      return true;
    list += length;
    if (*list == '\0')
      return false;
  }
}

// Reads lines of the form "number:controllers:path" into `line`, until one lists `controller`.
// Returns that line's path, or NULL.
static const char *own_group(const char *root, const char *controller, char line[CK_SYSTEM_LINE]) {
  FILE *file = ck_system_open(root, "proc/self/cgroup");
  if (file == NULL)
    return NULL;
  const char *path = NULL;
  while (path == NULL && fgets(line, CK_SYSTEM_LINE, file) != NULL) {
    line[strcspn(line, "\n")] = '\0';
    char *first = strchr(line, ':');
    char *second = first == NULL ? NULL : strchr(first + 1, ':');
    if (second == NULL)
      continue;
    *second = '\0';
    path = is_listed(controller, first + 1) ? second + 1 : NULL;
  }
  (void)fclose(file);
  return path;
}

// Writes the folder of the group at the first `length` characters of `path`. Returns whether it
// fit.
static bool name_folder(const char *root, const char *controller, const char *path, size_t length,
                        char folder[CK_SYSTEM_LINE]) {
  const int written = snprintf(folder, CK_SYSTEM_LINE, "%s/sys/fs/cgroup%s%s%.*s", root,
                               *controller == '\0' ? "" : "/", controller, (int)length, path);
  return written > 0 && written < CK_SYSTEM_LINE;
}

// A container may be told the host's path, although its own group is mounted as the top. So this
// drops names from the start of `path` until it starts with one that exists.
static const char *mounted_part(const char *root, const char *controller, const char *path) {
  char folder[CK_SYSTEM_LINE];
  while (*path != '\0') {
    const size_t first = 1 + strcspn(path + 1, "/");
    if (name_folder(root, controller, path, first, folder) && access(folder, F_OK) == 0)
      break;
    path += first;
  }
  return path;
}

// The tightest limit in the hierarchy of `controller`, which is "" for version 2.
static int64_t tightest_limit(const char *root, const char *controller, limit_reader limit_of) {
  char line[CK_SYSTEM_LINE];
  char folder[CK_SYSTEM_LINE];
  const char *path = own_group(root, controller, line);
  if (path == NULL)
    return INT64_MAX;
  path = mounted_part(root, controller, path);
  if (!name_folder(root, controller, path, strlen(path), folder))
    return INT64_MAX;
  char *below_top = folder + strlen(folder) - strlen(path);
  int64_t least = limit_of(folder);
  for (char *end = strrchr(below_top, '/'); end != NULL; end = strrchr(below_top, '/')) {
    *end = '\0';
    least = ck_min(least, limit_of(folder));
  }
  return least;
}

static int64_t processors_in(int64_t quota, int64_t period) {
  return quota > 0 && period > 0 ? 1 + (quota - 1) / period : INT64_MAX;
}

static int64_t processors_v1(const char *folder) {
  return processors_in(ck_system_number(folder, "cpu.cfs_quota_us", "", 0),
                       ck_system_number(folder, "cpu.cfs_period_us", "", 0));
}

// The file holds the quota, or "max", and then the period.
static int64_t processors_v2(const char *folder) {
  char text[CK_SYSTEM_LINE];
  char *rest = NULL;
  if (!ck_system_text(folder, "cpu.max", "", text))
    return INT64_MAX;
  const int64_t quota = strtoll(text, &rest, 10);
  return processors_in(quota, strtoll(rest, NULL, 10));
}

int64_t ck_cgroup_processors(const char *root) {
  return ck_min(tightest_limit(root, "cpu", processors_v1),
                tightest_limit(root, "", processors_v2));
}

// The arguments name two files, and two lines of memory.stat. Version 1 writes a huge number where
// there is no limit.
static int64_t free_bytes_in(const char *folder, const char *limit_file, const char *used_file,
                             const char *inactive_cache, const char *active_cache) {
  const int64_t limit = ck_system_number(folder, limit_file, "", INT64_MAX);
  if (limit > INT64_MAX / 2)
    return INT64_MAX;
  const int64_t used = ck_system_number(folder, used_file, "", 0) -
                       ck_system_number(folder, "memory.stat", inactive_cache, 0) -
                       ck_system_number(folder, "memory.stat", active_cache, 0);
  return ck_max(limit - ck_max(used, 0), 0);
}

static int64_t free_bytes_v1(const char *folder) {
  return free_bytes_in(folder, "memory.limit_in_bytes", "memory.usage_in_bytes",
                       "total_inactive_file ", "total_active_file ");
}

static int64_t free_bytes_v2(const char *folder) {
  return free_bytes_in(folder, "memory.max", "memory.current", "inactive_file ", "active_file ");
}

int64_t ck_cgroup_free_bytes(const char *root) {
  return ck_min(tightest_limit(root, "memory", free_bytes_v1),
                tightest_limit(root, "", free_bytes_v2));
}
