// The calling process's side of a job on workers. Their side is worker_side.h.
#ifndef CK_R_WORKERS_H
#define CK_R_WORKERS_H

#include "core/base/status.h"
#include "core/shard/task.h"
#include "r/hooks.h"
#include "r/r_api.h"

// As `exchange` in ck_resources. `function` is the R function that carries the tasks to the workers
// and returns their replies. If it raises an error, `guard` holds that until core has returned.
ck_status ckr_exchange(SEXP function, ckr_guard *guard, const int64_t *starts, const ck_task *tasks,
                       int32_t count, ck_error *error);

#endif
