// Shares a job's rows among its devices or workers, and asks the memory plan about each device.
#ifndef CK_CORE_DISTRIBUTED_PLACEMENT_H
#define CK_CORE_DISTRIBUTED_PLACEMENT_H

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/shard/memory_plan.h"
#include "core/shard/workload.h"

CK_BEGIN_C

// Where one shard goes.
typedef struct {
  ck_shard_plan plan; // with rows counted over the whole job
  int32_t device;
  int32_t stream_slot;
  int32_t threads;
} ck_shard_spec;

// The most shards that a job can have.
int64_t ck_max_shards(const ck_resources *resources);

// Writes the shards in the order of their rows. `first` is the back end of the first device, or of
// the host if there is none. A worker plans its own memory, so its spec has only the rows.
ck_status ck_place_shards(const ck_resources *resources, ck_backend *first, const ck_input *input,
                          const ck_workload *workload, ck_shard_spec *specs, int32_t *count);

// Finds the first device, and after them the host, that cannot hold what the job needs at least.
// Rows can stream, but centres and results cannot. A system that overcommits would grant their
// memory and kill the process when it is first used, so callers ask before they allocate.
ck_status ck_find_shortfall(const ck_resources *resources, ck_min_memory needed, int32_t *device,
                            ck_shortfall *shortfall, ck_error *error);

CK_END_C

#endif
