// Where a job runs: on the host, on some cards, or on other processes.
#ifndef CK_CORE_DISTRIBUTED_RESOURCES_H
#define CK_CORE_DISTRIBUTED_RESOURCES_H

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/shard/task.h"

CK_BEGIN_C

enum { CK_HOST = -1, CK_MAX_SHARDS = 32, CK_SHARD_STREAM_SLOTS = 63 };

typedef struct ck_resources ck_resources;

struct ck_resources {
  // Opens the host, or one of the cards. Back ends on different lanes of a card can run at once.
  // Any thread may call it.
  ck_status (*open)(const ck_resources *resources, int32_t device, int32_t stream_slot,
                    int32_t threads, ck_backend **backend, ck_error *error);
  int32_t devices; // 0 to work on the host
  int32_t threads; // in all, or 0 for the default
  int32_t shards;  // for each card or the host, up to CK_MAX_SHARDS; 0 for as few as will do
  int64_t limit;   // on the bytes that the shards on each hold, or 0
  bool streams;    // keeps no rows in a back end, even if they seem to fit

  // With workers, each has one shard. `exchange` has task i done by the shard of the rows from
  // starts[i] on. Core calls it on the calling thread.
  int32_t workers;
  ck_status (*exchange)(const ck_resources *resources, const int64_t *starts, ck_task *tasks,
                        int32_t count, ck_error *error);
  void *context;
};

CK_END_C

#endif
