// Decides whether a job fits in memory.
#ifndef CK_CORE_SHARD_MEMORY_PLAN_H
#define CK_CORE_SHARD_MEMORY_PLAN_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/shard/task.h"

// The bytes that a job may use, given the user's limit or 0.
ck_status ck_budget(ck_backend *backend, int64_t limit, int64_t *budget);

// The bytes that the first `rows` rows of the input need in order to stay in the back end.
double ck_resident_bytes(const ck_backend *backend, const ck_input *input,
                         const ck_workload *workload, int64_t rows);

int64_t ck_resident_rows(const ck_backend *backend, const ck_input *input,
                         const ck_workload *workload, int64_t budget);

int64_t ck_window_rows(const ck_backend *backend, const ck_input *input,
                       const ck_workload *workload, int64_t budget);

// Whether the back end holds these rows compressed.
bool ck_compresses(const ck_backend *backend, const ck_source *source, const ck_workload *workload);

#endif
