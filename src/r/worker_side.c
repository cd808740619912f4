// Keeps a shard in a worker's process from one task to the next, and runs tasks on it.
#include "r/worker_side.h"

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/shard/execute.h"
#include "core/shard/memory_plan.h"
#include "core/shard/message.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"
#include "r/conditions.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/resources.h"
#include "r/source.h"

typedef struct {
  ck_backend *backend;
  ck_shard shard;
  ck_error error;
} kept_shard;

SEXP ckr_shard_drop(SEXP handle) {
  kept_shard *kept = R_ExternalPtrAddr(handle);
  R_ClearExternalPtr(handle);
  if (kept != NULL && kept->backend != NULL) {
    kept->backend->hooks = NULL;
    ck_shard_close(&kept->shard);
    ck_backend_close(kept->backend);
  }
  R_Free(kept);
  return R_NilValue;
}

static void finalise(SEXP handle) {
  (void)ckr_shard_drop(handle);
}

SEXP ckr_shard_new(SEXP input, SEXP resources) {
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, resources, input));
  R_RegisterCFinalizer(handle, finalise);
  R_SetExternalPtrAddr(handle, R_Calloc(1, kept_shard));
  UNPROTECT(1);
  return handle;
}

// Called for a shard's first task. That is always the load task, which carries the workload.
static ck_status open_shard(kept_shard *kept, const ck_resources *resources, const ck_input *input,
                            const ck_workload *workload) {
  CK_TRY(resources->open(resources, resources->devices > 0 ? 0 : CK_HOST, 0, resources->threads,
                         &kept->backend, &kept->error));
  const ck_plan_options options = {.limit = resources->limit, .must_stream = resources->streams};
  ck_shard_plan plans[CK_MAX_SHARDS + 1];
  int32_t count = 0;
  const ck_status status = ck_plan_device(kept->backend, input, workload, options, plans, &count);
  if (status == CK_OK) {
    ck_shard_open(&kept->shard, kept->backend, input, plans[0]);
  } else {
    ck_backend_close(kept->backend);
    kept->backend = NULL;
  }
  return status;
}

static ck_status execute(kept_shard *kept, const ck_resources *resources, const ck_input *input,
                         const ck_task *task) {
  if (kept->backend == NULL)
    CK_TRY(open_shard(kept, resources, input, &task->load.workload));
  // The source and the hooks are valid for one call of an entry point only, so each task sets them.
  kept->shard.source = *input->source;
  kept->backend->hooks = &input->hooks;
  return ck_shard_execute(&kept->shard, task);
}

SEXP ckr_shard_execute(SEXP handle, SEXP request, SEXP centres) {
  kept_shard *kept = R_ExternalPtrAddr(handle);
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_source source = ckr_source(ckr_field(R_ExternalPtrProtected(handle), "source"));
  const ck_input input = ckr_read_input(R_ExternalPtrProtected(handle), &source, &guard);
  ckr_resources resolved;
  ckr_read_resources(R_ExternalPtrTag(handle), &guard, &resolved);
  ck_task task = ck_read_request(RAW(request), REAL_RO(centres));
  SEXP reply = PROTECT(Rf_allocVector(RAWSXP, (R_xlen_t)ck_task_reply(&task).bytes));
  ck_task_set_reply(&task, RAW(reply));
  const ck_status status = execute(kept, &resolved.core, &input, &task);
  ckr_resume(&guard);
  if (status != CK_OK)
    reply = ckr_failure(status, &kept->error);
  else if (ck_reply_used_bytes(&task) < Rf_xlength(reply))
    reply = Rf_xlengthgets(reply, (R_xlen_t)ck_reply_used_bytes(&task));
  UNPROTECT(2);
  return reply;
}
