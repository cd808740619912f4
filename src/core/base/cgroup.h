// The limits that Linux's control groups put on this process, as in a container, a systemd unit or
// a scheduler's job. Each is the tightest among the process's own group and its ancestors.
//
// `root` is put before /proc and /sys. It is "" except in tests.
#ifndef CK_CORE_BASE_CGROUP_H
#define CK_CORE_BASE_CGROUP_H

#include "core/base/base.h"

// The number of processors that the CPU quota amounts to, rounded up, or INT64_MAX.
int64_t ck_cgroup_processors(const char *root);

// How many more bytes the memory limit allows, or INT64_MAX. File caches count as free, since the
// system can drop them.
int64_t ck_cgroup_free_bytes(const char *root);

#endif
