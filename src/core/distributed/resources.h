// What a job may run on: the host, some GPUs, or other processes. The caller of core fills this in.
#ifndef CK_CORE_DISTRIBUTED_RESOURCES_H
#define CK_CORE_DISTRIBUTED_RESOURCES_H

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/shard/task.h"

CK_BEGIN_C

// CK_HOST stands for the host where a number of a device is expected. The calling thread uses a
// GPU's stream slot 0, and shards on other threads the slots from 1 to CK_SHARD_STREAM_SLOTS.
enum { CK_HOST = -1, CK_SHARD_STREAM_SLOTS = 63 };

typedef struct ck_resources ck_resources;

struct ck_resources {
  // Opens a back end on the host, or on one of the `devices`, from 0. Back ends on different stream
  // slots of a GPU can run at once. Any thread may call it.
  ck_status (*open)(const ck_resources *resources, int32_t device, int32_t stream_slot,
                    int32_t threads, ck_backend **backend, ck_error *error);
  int32_t devices; // GPUs, or 0 to work on the host
  int32_t threads; // in all, or 0 for the default
  int64_t limit;   // on the bytes that the shards on one device take, or 0 for none
  bool streams;    // streams all rows, even if they seem to fit

  // With workers, each has one shard. `exchange` has task i run by the shard of the rows from
  // starts[i] to before starts[i + 1]. Core calls it on the calling thread.
  int32_t workers;
  ck_status (*exchange)(const ck_resources *resources, const int64_t *starts, const ck_task *tasks,
                        int32_t count, ck_error *error);
  void *context; // for `open` and `exchange`

  ck_test_settings testing;
};

CK_END_C

#endif
